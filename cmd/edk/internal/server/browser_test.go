package server

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// A browser is one tab of headless Chromium, on a site.
type browser struct {
	testServer

	tab context.Context
}

func newBrowser(s testServer) browser {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "true" {
		s.Fatal(err)
	} else if err != nil {
		s.Skip("chromium is not on PATH")
	}
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(path), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(time.Minute)}
	for flag := range strings.FieldsSeq("headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync disable-dev-shm-usage") {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	s.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	s.Cleanup(cancel)
	tab, cancel := chromedp.NewContext(ctx)
	messages, heard := chromedp.Console(tab), make(chan []string)
	go func() {
		var problems []string
		for m, err := range messages {
			// The tests provoke API errors. A breach of the policy or an exception is a bug.
			if err == nil && (m.Source != "network" || !strings.Contains(m.URL, "/api/")) {
				problems = append(problems, m.String())
			}
		}
		heard <- problems
	}()
	s.Cleanup(func() {
		cancel()
		if problems := <-heard; problems != nil {
			s.Errorf("the console says %q", problems)
		}
	})
	return browser{s, tab}
}

func (b browser) run(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	must(b.T, chromedp.Do(b.tab, steps...))
}

func (b browser) eval(script string) string {
	b.Helper()
	result, err := chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+script+")"))
	must(b.T, err)
	return result
}

// open goes to the page whose address has those pairs of name and value.
func (b browser) open(params ...string) {
	b.Helper()
	query := url.Values{}
	for pair := range slices.Chunk(params, 2) {
		query.Set(pair[0], pair[1])
	}
	b.eval(fmt.Sprintf("location.hash = %q", query.Encode()))
}

// waitForText waits for an element that holds the text, and click then clicks it.
func (b browser) waitForText(selector, text string) string {
	b.Helper()
	find := fmt.Sprintf("[...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q))", "body:not([aria-busy]) "+selector, text)
	for deadline := time.Now().Add(time.Minute); b.eval(find) == "undefined"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("no %s holds %q in:\n%.2000s", selector, text, b.eval("document.body.innerText"))
		}
	}
	return find
}

func (b browser) click(selector, text string) {
	b.Helper()
	b.eval(b.waitForText(selector, text) + ".click()")
}

func (b browser) assertScript(script, expected string) {
	b.Helper()
	if got := b.eval(script); got != expected {
		b.Errorf("%s is %q, expected %q", script, got, expected)
	}
}

// TestBrowser is one visit, since starting Chromium is the slow part.
func TestBrowser(t *testing.T) {
	b := newBrowser(newTestServer(t, func(s *Server) { s.Token = secret }))
	b.run(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(b.URL()+"?token="+url.QueryEscape(secret)))
	b.waitForText(".node.sink", "report")
	b.assertScript("location.search", "")
	b.assertScript(`document.querySelectorAll(".edge").length`, "3")
	b.waitForText(".problems", "unlucky")

	b.click(".node.warn", "5,000 rows")
	b.waitForText(".pager", "1–100 of 5,000")
	b.click("#last", "")
	b.waitForText(".pager", "4,901–5,000")
	b.waitForText("tbody tr:last-child", "5000")
	b.run(chromedp.SendKeys(chromedp.CSS("#where"), "prise > 98"+kb.Enter))
	b.waitForText(".error", `did you mean "price"?`)
	b.open("stream", "Pipeline.totals", "where", "price > 98")
	b.waitForText(".pager", "1–100 of 100")
	b.assertScript(`new URL(document.querySelector(".menu a").href).searchParams.get("where")`, "price > 98")

	b.click("main .tabs a", "Fields")
	b.waitForText(".note", "100 matching rows")
	b.waitForText(".field:has(.histogram i)", "99.5")
	b.waitForText(".commonest li", "34%")

	b.open("stream", "Pipeline.totals", "view", "chart")
	b.waitForText(".chart:has(.band)", "All 5,000 rows, in equal ranges of day")
	b.click(".controls a", "scatter")
	b.waitForText(".caption", "A random sample of 4,000 of 5,000 rows")
	b.click(".controls a", "bar")
	b.waitForText(".caption", "The sum of total by shop")

	b.click("aside a", specialName)
	b.waitForText("td", markup)
	b.waitForText("td", "9007199254740993")
	b.waitForText("td .absent", "null")
	b.assertScript(`document.querySelectorAll("main img, main i, aside i").length`, "0")
	b.click("aside a", "rate")
	b.waitForText(".plain", "0.5")

	// A new version arrives while a filter is half typed.
	b.click("aside a", "orders")
	b.waitForText(".pager", "of 5,000")
	b.run(chromedp.SendKeys(chromedp.CSS("#where"), "id >"))
	must(t, b.patch("2,2024-01-02,b,77.25\n9007199254740993,2024-02-01,z,1\n"))
	b.waitForText(".pager", "of 5,001")
	b.waitForText("td", "77.25")
	b.assertScript("document.activeElement.value", "id >")

	b.click(".top a", "Versions")
	b.waitForText(".timeline [aria-current]", markup)
	b.waitForText("tr.changed del", "1.5")
	b.waitForText("tr.changed ins", "77.25")
	b.waitForText("tr.added", "9007199254740993")
	b.click(".timeline a", "v1")
	b.waitForText(".detail h2", "Changes in v1")
	b.click(".detail a", "Browse this version")
	b.waitForText(".node.source", "5,000 rows")
	b.click(".pinned", "At v1")

	if b.patch("3,2024-01-03,c,-1\n") == nil {
		t.Fatal("the check let a negative price in")
	}
	b.waitForText(".node.error", "totals")
	b.click(".top a", "Tasks")
	b.waitForText(".tasks .message.error", "negative price")

	b.run(chromedp.EmulateViewport(360, 700))
	for _, page := range [][]string{
		{".graph", "view", "lineage"}, {".timeline", "view", "versions"}, {".tasks", "view", "tasks"}, {".rows", "stream", "Writable." + specialName},
		{".fields", "stream", "Pipeline.totals", "view", "fields"}, {".plot", "stream", "Pipeline.totals", "view", "chart"},
		{".diff", "stream", "Pipeline.totals", "view", "history"},
	} {
		b.open(page[1:]...)
		b.waitForText(page[0], "")
		b.assertScript("document.documentElement.scrollWidth <= innerWidth", "true")
	}
	b.assertScript(`document.title.includes("run")`, "false")
}
