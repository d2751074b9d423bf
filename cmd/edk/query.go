package main

import (
	"cmp"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"edk/workspaces"
)

// maxQueryFileBytes is well above the parser's limit, so that the parser reports it.
const maxQueryFileBytes = 16 << 20

func queryVerb() verb {
	return verb{
		name:    "query",
		args:    "[SQL]",
		summary: "run a SQL query over streams and files",
		details: "The query is the argument, or --file, or standard input. The format is table on a terminal\n" +
			"and otherwise json, or with -o the one that the file's extension names.",
		example: "edk query 'select shop, sum(amount) from orders group by all' -w dev\n" +
			"edk query \"select count(*) from 'data/*.csv'\"\n" +
			"edk query --file report.sql -w dev --at HEAD^ -o report.parquet",
		flags: []cli.Flag{
			textFlag("file", "read the query from `FILE`; - is standard input", "f"),
			formatFlag(""),
			switchFlag("json", "short for --format json"),
			textFlag("output", "write `FILE`, whole or not at all", "o"),
			atFlag(),
			nowFlag(),
			switchFlag("explain", "print the optimized plan instead of the rows"),
			switchFlag("analyze", "run the plan, and print it with each operator's rows, time, memory and spilled bytes"),
		},
		run: runQuery,
	}
}

func runQuery(s *session) error {
	output, err := s.output()
	err = cmp.Or(err, s.checkNotEmpty("at", "output", "file"), s.checkExclusive("explain", "output"), s.checkExclusive("analyze", "output"))
	if err != nil {
		return err
	}
	w, err := s.optionalWorkspace()
	if err == nil && s.IsSet("at") {
		w, err = s.workspace()
	}
	if err != nil {
		return err
	}
	name, sql, err := s.readQuery()
	if err != nil {
		return err
	}
	options := workspaces.QueryOptions{At: s.String("at"), Now: s.now, Name: name}
	console.Busy("running the query")
	if s.Bool("explain") || s.Bool("analyze") {
		plan, err := s.root.ExplainQuery(s.ctx, w, sql, options, s.Bool("analyze"))
		if err != nil {
			return err
		}
		return printPlan(plan, output.Format == "json")
	}
	rows, err := s.root.Query(s.ctx, w, sql, options)
	if err != nil {
		return err
	}
	defer rows.Close()
	if output.Format == "" && stdout.IsTerminal() && cmp.Or(s.String("output"), "-") == "-" {
		output.Format = "table"
	}
	return s.writeRows(rows, output)
}

// readQuery returns the text of the query, and the name that errors give it.
func (s *session) readQuery() (name, sql string, err error) {
	var input io.Reader
	switch path := s.String("file"); {
	case s.NArg() > 0 && path != "":
		return "", "", usagef("give the query as an argument or with --file, not both")
	case s.NArg() > 0 && s.arg(0) != "-":
		return "query", s.arg(0), nil
	case s.NArg() == 0 && path == "" && console.CanAsk():
		return "", "", usagef("missing SQL: give the query as an argument, with --file, or on standard input")
	case path == "" || path == "-":
		name, input = "stdin", interruptibleStdin(s.ctx)
	default:
		file, err := os.Open(path)
		if err != nil {
			return "", "", err
		}
		defer file.Close()
		name, input = path, file
	}
	data, err := io.ReadAll(io.LimitReader(input, maxQueryFileBytes))
	return name, string(data), err
}
