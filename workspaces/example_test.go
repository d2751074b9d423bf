package workspaces_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"edk/workspaces"
)

// deployExample returns a workspace in a temporary directory, with one version.
func deployExample(ctx context.Context) (w *workspaces.Workspace, remove func()) {
	dir, err := os.MkdirTemp("", "edk-example")
	check(err)
	root := &workspaces.Root{Dir: dir}
	project := root.Project("template.yaml")
	project.Text = `
sources:
  prices: {key: sku, value: [{sku: a, price: 10}, {sku: b, price: 20}]}
pipelines:
  gross: {from: prices, stages: [{withFields: {with_tax: price * 1.5}}]}`
	w, err = root.Workspace("shop")
	check(err)
	_, err = w.Deploy(ctx, project, workspaces.DeployOptions{Create: true})
	check(err)
	return w, func() { check(os.RemoveAll(dir)) }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleScan() {
	ctx := context.Background()
	w, remove := deployExample(ctx)
	defer remove()

	rows, err := w.Get(ctx, "gross", workspaces.Query{Where: "price > 10"})
	check(err)
	defer rows.Close()
	type item struct {
		SKU     string
		WithTax float64
	}
	for row, err := range workspaces.Scan[item](rows) {
		check(err)
		fmt.Println(row.SKU, row.WithTax)
	}
	// Output: b 30
}

func ExampleRows_Write() {
	ctx := context.Background()
	w, remove := deployExample(ctx)
	defer remove()

	rows, err := w.Get(ctx, "gross", workspaces.Query{Fields: []string{"sku", "with_tax"}})
	check(err)
	defer rows.Close()
	check(rows.Write(os.Stdout, workspaces.Output{Format: "csv"}))
	// Output:
	// sku,with_tax
	// a,15.0
	// b,30.0
}

func ExampleWorkspace_Patch() {
	ctx := context.Background()
	w, remove := deployExample(ctx)
	defer remove()

	in := workspaces.Input{Reader: strings.NewReader("sku,price\nb,22\n"), Format: "csv"}
	result, err := w.Patch(ctx, "prices", in, workspaces.CommitOptions{Message: "b costs more"})
	check(err)
	fmt.Println("version", result.Version)

	diff, err := w.Diff(ctx, "gross", "HEAD^", "HEAD")
	check(err)
	defer diff.Close()
	for row, err := range diff.All() {
		check(err)
		fmt.Printf("%s %s: %s\n", row.Change, row.Key, row.After)
	}
	// Output:
	// version 2
	// changed "b": {"sku":"b","price":22,"with_tax":33.0}
}
