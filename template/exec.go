package template

import (
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// StreamScope is the Scope of an Exec whose program is given all rows.
const StreamScope = "stream"

// Exec sends rows through an external program.
type Exec struct {
	Head
	Command     []Name        `key:"command,required,filled" doc:"The program and its arguments, as a list. No shell is involved."`
	Fields      []Entry[Type] `key:"fields,required,filled" doc:"The name and type of each field that the program returns."`
	InputFields Selections    `key:"input_fields,filled" doc:"The fields to send. Default: all."`
	Format      string        `key:"format" enum:"arrow jsonl csv" default:"arrow" doc:"The format of standard input and output."`
	Scope       string        `key:"scope" enum:"row stream" default:"row" doc:"row adds fields to each row; stream replaces all the rows."`
	Key         []Expr        `key:"key,filled" doc:"With scope: stream, a unique key over the returned fields. Default: the position."`
	DependsOn   []Name        `key:"depends_on" doc:"Files, directories or globs whose contents affect the result."`
	Timeout     Name          `key:"timeout" default:"1h" doc:"The maximum run time of one process, such as 30s."`
	MaxOutput   Name          `key:"max_output" doc:"The maximum output of one process, such as 10GB. Default: 256 MiB plus 250 times its input."`
}

// ParseLimits returns Timeout, and MaxOutput in bytes. Each is 0 if it is invalid or not given.
func (e *Exec) ParseLimits() (timeout time.Duration, maxOutputBytes int64) {
	timeout, _ = time.ParseDuration(e.Timeout.Text)
	size, _ := humanize.ParseBytes(e.MaxOutput.Text)
	return max(timeout, 0), int64(min(size, math.MaxInt64))
}

func (e *Exec) check(d *decoder, n *node, valid bool) {
	if !valid {
		return
	}
	switch program := e.Command[0]; {
	case program.Text == "":
		d.failf(program.Pos, "the first item of command is empty").Hintf("name a program, as in command: [python3, score.py]")
	case len(e.Command) == 1 && strings.Contains(strings.Split(program.Text, "/")[0], " "):
		d.failf(program.Pos, "command is a list, and no shell splits %s into words", quoteTruncated(program.Text)).
			Hintf("write command: [%s]", strings.Join(strings.Fields(program.Text), ", "))
	}
	timeout, maxOutputBytes := e.ParseLimits()
	if timeout == 0 {
		d.failf(e.Timeout.Pos, "timeout must be a positive duration, not %s", quoteTruncated(e.Timeout.Text)).Hintf("for example, 500ms, 30s or 2h")
	}
	if e.MaxOutput.Given() && maxOutputBytes == 0 {
		d.failf(e.MaxOutput.Pos, "max_output must be a positive size, not %s", quoteTruncated(e.MaxOutput.Text)).Hintf("for example, 10GB")
	}
	if e.Scope != StreamScope {
		d.rejectKeys(n, "with scope: row, which keeps each row's key", "add scope: stream, or remove key", "key")
	}
}

// ListExecStages returns the exec stages of s, including those inside a partitionedTransform.
func (s Stages) ListExecStages() (found []*Exec) {
	for _, stage := range s {
		switch stage := stage.(type) {
		case *Exec:
			found = append(found, stage)
		case *PartitionedTransform:
			found = append(found, stage.Stages.ListExecStages()...)
		}
	}
	return found
}

// ListExecStages returns the exec stages of every pipeline.
func (t *Template) ListExecStages() (found []*Exec) {
	for _, p := range t.Pipelines {
		found = append(found, p.Stages.ListExecStages()...)
	}
	return found
}
