package mcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"edk/workspaces"
)

type deployArgs struct {
	change
	Message   string   `json:"message,omitempty" jsonschema:"a line for the version's log"`
	Drop      []string `json:"drop,omitempty" jsonschema:"streams that may be dropped, lose fields or change type; only with the user's agreement"`
	Overwrite []string `json:"overwrite,omitempty" jsonschema:"streams whose written rows, accumulated rows or history may be discarded; only with the user's agreement"`
	Reload    []string `json:"reload,omitempty" jsonschema:"sources to read from scratch, ignoring their checkpoints"`
	Select    []string `json:"select,omitempty" jsonschema:"refresh only the sources upstream of these streams; default all"`
	KeepGoing bool     `json:"keep_going,omitempty" jsonschema:"commit all but the sources whose refresh fails, which keep their stored rows"`
}

type deployResult struct {
	// These come first, so that a result that is truncated still has them.
	Saved    string   `json:"saved,omitempty"`
	Problems []string `json:"problems,omitempty"`
	*workspaces.Result
}

// deploy saves the template that it deploys, or the user's next deploy would drop what it added.
func (s *session) deploy(ctx context.Context, in deployArgs) (*deployResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, from, err := s.applyChange(in.change)
	if err != nil {
		return nil, err
	}
	known := from == "" || s.lastReadText != nil && *s.lastReadText == from
	if in.Template != "" && !known {
		return nil, fmt.Errorf("%s holds text that you have not read, and that this would replace; call read_template and start from it, or use add", p.Path)
	}
	result, err := s.workspace.Deploy(ctx, p, workspaces.DeployOptions{
		CommitOptions: workspaces.CommitOptions{Message: cmp.Or(in.Message, "deploy through edk mcp")},
		Create:        true, Overwrite: in.Overwrite, Confirm: in.confirm, Reload: in.Reload, Select: in.Select, KeepGoing: in.KeepGoing,
	})
	out := &deployResult{Result: result}
	if result == nil {
		return nil, err
	}
	if err != nil { // a sink or source has failed, but the version is committed
		out.Problems = append(out.Problems, err.Error())
	}
	out.Streams = slices.DeleteFunc(out.Streams, func(t workspaces.Task) bool { return t.Status == "reused" })
	if p.Text == "" || p.Text == from {
		return out, nil
	}
	if err := s.save(p, from); err != nil {
		return nil, fmt.Errorf("version %d is deployed, but its template is not saved, so the next deploy would undo it: %w; fix that and deploy again", result.Version, err)
	}
	if out.Saved = p.Path; known {
		s.lastReadText = &p.Text
	}
	return out, nil
}

// save leaves alone a file that the user has edited during the deploy.
func (s *session) save(p *workspaces.Project, from string) error {
	now, err := s.readTemplateFile()
	if err != nil {
		return err
	}
	if now != from {
		return fmt.Errorf("%s was modified during the deploy", p.Path)
	}
	return p.Save()
}

func (in deployArgs) confirm(losses []workspaces.Loss) error {
	var rejected []string
	for _, loss := range losses {
		_, bare, _ := strings.Cut(loss.Stream, ".")
		if !slices.Contains(in.Drop, loss.Stream) && !slices.Contains(in.Drop, bare) {
			rejected = append(rejected, loss.String())
		}
	}
	if rejected != nil {
		return fmt.Errorf("nothing was deployed, since this would:\n  %s\nIf the user wants that, name each of those streams in drop", strings.Join(rejected, "\n  "))
	}
	return nil
}
