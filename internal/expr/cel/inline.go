package cel

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/expr"
)

// Limits on an expression after inlining. docs/limits.md lists them.
const (
	maxInlinedNodes = 20_000 // beyond those of the expression itself
	maxInlinedDepth = 1000
	maxCallDepth    = 100
)

// A Function is a user-defined function, whose body replaces each call before type checking.
type Function struct {
	Name       string
	Parameters []string
	Body       Source
}

// A Library is the functions that an expression may call. They take precedence over built-in ones.
type Library struct {
	Names []string
	Find  func(name string) *Function // returns nil for an unknown name
}

// An inlinedCall is one copy of a function's body. Its nodes have the offsets from start on, past those of all earlier text.
type inlinedCall struct {
	*Function

	start  int
	offset int          // of the call
	caller *inlinedCall // nil if the expression itself has the call
}

// A subtree is syntax with its size, in which a shared argument counts at each use.
type subtree struct {
	*expr.Syntax

	nodeCount, depth int
}

// An inliner replaces the calls of a Library's functions in one expression.
type inliner struct {
	source     Source
	bodies     map[string]*expr.Syntax
	calls      []*inlinedCall // by start
	nextOffset int
	visitCount int
	localCount int
	offsets    map[diag.Pos]int // inverts locate
}

// inline returns root, the syntax of src, with no call of a library function left.
func inline(src Source, root *expr.Syntax) (*expr.Syntax, *inliner, error) {
	in := &inliner{source: src, nextOffset: len(src.Text) + 1}
	if src.Library == nil || !containsNode(root, func(s *expr.Syntax) bool { return in.findFunction(s) != nil }) {
		return root, in, nil
	}
	in.bodies, in.offsets = map[string]*expr.Syntax{}, map[diag.Pos]int{}
	result, err := in.expand(root, nil, nil)
	return result.Syntax, in, err
}

func containsNode(s *expr.Syntax, match func(*expr.Syntax) bool) bool {
	return match(s) || slices.ContainsFunc(s.Args, func(arg *expr.Syntax) bool { return containsNode(arg, match) })
}

func (in *inliner) findFunction(s *expr.Syntax) *Function {
	if s.Kind != expr.CallSyntax || s.IsMethod {
		return nil
	}
	return in.source.Library.Find(s.Name)
}

// expand copies s, a part of the body of call, or of the expression if that is nil. names has the parameters and
// local variables in scope. Each local variable is renamed, so that it cannot capture a name from another body or an argument.
func (in *inliner) expand(s *expr.Syntax, call *inlinedCall, names map[string]subtree) (subtree, error) {
	if value, ok := names[s.Name]; ok && s.Kind == expr.NameSyntax {
		return value, nil
	}
	result := subtree{new(*s), 1, 1}
	if result.Args = make([]*expr.Syntax, len(s.Args)); call != nil {
		result.Offset += call.start
	}
	variableCount, firstBody := s.FindVariables()
	bodyNames := in.declareLocals(names, s.Args, variableCount, result.Offset)
	args := make([]subtree, len(s.Args))
	for i, arg := range s.Args {
		scope := names
		if i >= firstBody || 1 <= i && i <= variableCount {
			scope = bodyNames
		}
		var err error
		if args[i], err = in.expand(arg, call, scope); err != nil {
			return result, err
		}
		result.Args[i], result.nodeCount, result.depth = args[i].Syntax, result.nodeCount+args[i].nodeCount, max(result.depth, args[i].depth+1)
	}
	if in.visitCount++; max(in.visitCount, result.nodeCount) > maxInlinedNodes+len(in.source.Text) || result.depth > maxInlinedDepth {
		return result, diag.Errorf(in.source.locate(0), "with its functions inlined, the expression exceeds the limit of %d operations or %d levels", maxInlinedNodes, maxInlinedDepth).
			Hintf("an argument is copied for each use of its parameter; compute it once with cel.bind, or as a field of its own")
	}
	if f := in.findFunction(s); f != nil {
		return in.expandCall(&inlinedCall{Function: f, start: in.nextOffset, offset: result.Offset, caller: call}, args)
	}
	if s.Kind == expr.CallSyntax && s.Name == expr.IndexOperator && args[1].Kind == expr.LiteralSyntax && args[1].Value.Type.Kind == column.String {
		result.Kind, result.Name, result.Args = expr.SelectSyntax, args[1].Value.Str(0), result.Args[:1] // as the parser does for x["name"]
	}
	return result, nil
}

// declareLocals returns names with a unique name for each of the variables args[1:1+count].
func (in *inliner) declareLocals(names map[string]subtree, args []*expr.Syntax, count, offset int) map[string]subtree {
	if count == 0 {
		return names
	}
	extended := map[string]subtree{}
	maps.Copy(extended, names)
	for _, variable := range args[1 : 1+count] {
		in.localCount++
		extended[variable.Name] = subtree{&expr.Syntax{Kind: expr.NameSyntax, Offset: offset, Name: fmt.Sprintf("_%s__%d", variable.Name, in.localCount)}, 1, 1}
	}
	return extended
}

func (in *inliner) expandCall(call *inlinedCall, args []subtree) (_ subtree, err error) {
	cycle := []string{call.Name}
	for caller := call.caller; caller != nil; caller = caller.caller {
		if cycle = append(cycle, caller.Name); caller.Name == call.Name {
			slices.Reverse(cycle)
			return subtree{}, diag.Errorf(in.locate(call.offset), "the function %s is recursive: %s", call.Name, strings.Join(cycle, " -> ")).
				Hintf("a function cannot call itself, nor a built-in function of its own name; to follow parent links, use the hierarchy stage")
		}
	}
	if len(cycle) > maxCallDepth {
		return subtree{}, diag.Errorf(in.source.locate(0), "function calls are nested more than the limit of %d levels deep", maxCallDepth)
	}
	if len(args) != len(call.Parameters) {
		failure := diag.Errorf(in.locate(call.offset), "the function %s takes %s, not %d", call.Name, english.Plural(len(call.Parameters), "argument", ""), len(args))
		failure.Notes = []diag.Note{call.NewNote(0)}
		return subtree{}, failure.Hintf("write %s(%s)", call.Name, strings.Join(call.Parameters, ", "))
	}
	if in.bodies[call.Name] == nil {
		if in.bodies[call.Name], err = parse(call.Body, &expr.Scope{}); err != nil {
			return subtree{}, err
		}
	}
	in.calls, in.nextOffset = append(in.calls, call), call.start+len(call.Body.Text)+1
	names := make(map[string]subtree, len(args))
	for i, parameter := range call.Parameters {
		names[parameter] = args[i]
	}
	return in.expand(in.bodies[call.Name], call, names)
}

// NewNote returns a note at a byte offset of the body.
func (f *Function) NewNote(offset int) diag.Note {
	return diag.Note{Pos: f.Body.locate(offset), Text: "in the function " + f.Name}
}

// findCall returns the call whose body has offset, or nil if the expression itself does.
func (in *inliner) findCall(offset int) *inlinedCall {
	next, _ := slices.BinarySearchFunc(in.calls, offset+1, func(call *inlinedCall, start int) int { return call.start - start })
	if next == 0 {
		return nil
	}
	return in.calls[next-1]
}

// locate returns the position of an offset, in the expression or in a function's body.
func (in *inliner) locate(offset int) diag.Pos {
	call := in.findCall(offset)
	if call == nil {
		return in.source.locate(offset)
	}
	pos := call.Body.locate(offset - call.start)
	in.offsets[pos] = offset
	return pos
}

// traceCalls moves each diagnostic in a function's body to the outermost call, with a note for each body on the way.
func (in *inliner) traceCalls(err error) error {
	if err == nil || in.calls == nil {
		return err
	}
	var diagnostics diag.List
	diagnostics.Add(err)
	for _, diagnostic := range diagnostics {
		offset := in.offsets[diagnostic.Pos]
		for call := in.findCall(offset); call != nil; offset, call = call.offset, call.caller {
			diagnostic.Pos = in.locate(call.offset)
			diagnostic.Notes = slices.Insert(diagnostic.Notes, 0, call.NewNote(offset-call.start))
		}
	}
	return diagnostics.Err()
}

// CheckFunction reports the errors of f that do not depend on its arguments: in its syntax, its calls and its size.
func CheckFunction(f *Function) error {
	_, _, err := parseAndInline(f.Body, &expr.Scope{})
	return err
}

func parseAndInline(src Source, scope *expr.Scope) (*expr.Syntax, *inliner, error) {
	root, err := parse(src, scope)
	if err != nil {
		return nil, nil, err
	}
	return inline(src, root)
}
