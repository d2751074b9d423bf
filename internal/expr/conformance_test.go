package expr_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	celpb "cel.dev/expr"
	_ "cel.dev/expr/conformance/proto2" // the cases name these messages
	_ "cel.dev/expr/conformance/proto3"
	conformance "cel.dev/expr/conformance/test"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/types/known/durationpb"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/internal/expr/cel"
	"edk/internal/text"
)

// formatCELValue returns CEL text for v, and false for a message or an enum.
func formatCELValue(v *celpb.Value) (formatted string, ok bool) {
	var parts []string
	ok = true
	format := func(v *celpb.Value) string {
		s, isSupported := formatCELValue(v)
		ok = ok && isSupported
		return s
	}
	switch kind := v.GetKind().(type) {
	case *celpb.Value_NullValue:
		formatted = "null"
	case *celpb.Value_BoolValue:
		formatted = fmt.Sprint(kind.BoolValue)
	case *celpb.Value_Int64Value:
		formatted = fmt.Sprint(kind.Int64Value)
	case *celpb.Value_Uint64Value:
		formatted = fmt.Sprint(kind.Uint64Value, "u")
	case *celpb.Value_DoubleValue:
		formatted = fmt.Sprintf(`double("%v")`, kind.DoubleValue)
	case *celpb.Value_StringValue:
		formatted = strconv.Quote(kind.StringValue)
	case *celpb.Value_BytesValue:
		formatted = "b" + strconv.Quote(string(kind.BytesValue))
	case *celpb.Value_TypeValue:
		formatted = strconv.Quote(kind.TypeValue)
	case *celpb.Value_ListValue:
		for _, item := range kind.ListValue.GetValues() {
			parts = append(parts, format(item))
		}
		formatted = "[" + strings.Join(parts, ", ") + "]"
	case *celpb.Value_MapValue:
		for _, entry := range kind.MapValue.GetEntries() {
			parts = append(parts, format(entry.GetKey())+": "+format(entry.GetValue()))
		}
		formatted = "{" + strings.Join(parts, ", ") + "}"
	default:
		var d durationpb.Duration
		ok = v.GetObjectValue() != nil && v.GetObjectValue().UnmarshalTo(&d) == nil
		formatted = fmt.Sprintf(`duration("%s")`, d.AsDuration())
	}
	return formatted, ok
}

// evalConstant evaluates src with no row. isRejected says that err comes from validation.
func evalConstant(src string, variables []column.Field, values []*column.Column) (result *column.Vector, isRejected bool, err error) {
	e, err := cel.Compile(cel.Source{Text: src}, &expr.Scope{Variables: variables})
	if err != nil {
		return nil, true, err
	}
	program, err := expr.NewProgram(e, 0)
	if err != nil {
		return nil, true, err
	}
	c, err := program.Eval(expr.Frame{Variables: values})
	if err != nil {
		return nil, false, err
	}
	result, err = c.Vector()
	return result, false, err
}

// formatCanonical returns v as JSON with its members in order, after its kind if it is a scalar.
func formatCanonical(v *column.Vector) string {
	var decoded any
	decoder := json.NewDecoder(strings.NewReader(string(text.AppendJSON(nil, v, 0, false))))
	decoder.UseNumber()
	if err := decoder.Decode(&decoded); err != nil || decoded == nil {
		return fmt.Sprint("null ", err)
	}
	if v.Type.Kind.Nested() {
		return fmt.Sprintf("%#v", decoded)
	}
	return fmt.Sprintf("%s %#v", v.Type.Kind, decoded)
}

var messagePattern = regexp.MustCompile(`TestAllTypes|google\.protobuf\.|cel\.expr\.conformance|GlobalEnum|(Value|TestRequired)\{`)

// runConformanceCase returns how edk's result differs from the expected one, or "". An expected error may come from
// validation. isApplicable is false for a case that needs protobuf or does not evaluate anything.
func runConformanceCase(test *conformance.SimpleTest) (difference string, isApplicable bool) {
	expectedValue := test.GetValue()
	if test.GetTypedResult() != nil {
		expectedValue = test.GetTypedResult().GetResult()
	}
	expectedText, expectsError := "true", test.GetEvalError() != nil || test.GetAnyEvalErrors() != nil
	if isApplicable = true; expectedValue != nil {
		expectedText, isApplicable = formatCELValue(expectedValue)
	}
	if !isApplicable || test.GetCheckOnly() || messagePattern.MatchString(test.GetExpr()) {
		return "", false
	}
	var variables []column.Field
	var values []*column.Column
	for name, binding := range test.GetBindings() {
		src, ok := formatCELValue(binding.GetValue())
		if !ok {
			return "", false
		}
		v, _, err := evalConstant(src, nil, nil)
		if err != nil {
			return "rejected: " + err.Error(), true
		}
		variables, values = append(variables, column.Field{Name: name, Type: v.Type}), append(values, v.Column())
	}
	actual, isRejected, err := evalConstant(test.GetExpr(), variables, values)
	switch {
	case err != nil && expectsError:
		return "", true
	case isRejected:
		return "rejected: " + err.Error(), true
	case err != nil:
		return "failed: " + err.Error(), true
	case expectsError:
		return "no error: " + formatCanonical(actual), true
	}
	if expected, _, err := evalConstant(expectedText, nil, nil); err != nil || formatCanonical(expected) != formatCanonical(actual) {
		return fmt.Sprintf("differs: %s, not %s", formatCanonical(actual), expectedText), true
	}
	return "", true
}

// TestCELConformance runs CEL's own cases, and compares those that do not agree with testdata/conformance.txt.
func TestCELConformance(t *testing.T) {
	const minAgreeing, listPath = 1470, "testdata/conformance.txt"
	directory, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "cel.dev/expr").Output()
	if err != nil {
		t.Fatal(err)
	}
	paths, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(directory)), "tests/simple/testdata/*.textproto"))
	var differences []string
	caseCount := 0
	for _, path := range paths {
		var file conformance.SimpleTestFile
		data, err := os.ReadFile(path)
		if err == nil {
			err = prototext.Unmarshal(data, &file)
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, section := range file.GetSection() {
			for _, test := range section.GetTest() {
				difference, isApplicable := runConformanceCase(test)
				if isApplicable {
					caseCount++
				}
				if outcome, _, _ := strings.Cut(difference, ":"); outcome != "" {
					t.Logf("%.110q => %.100q", test.GetExpr(), difference)
					differences = append(differences, fmt.Sprintf("%s/%s/%s: %s", file.GetName(), section.GetName(), test.GetName(), outcome))
				}
			}
		}
	}
	if agreeing := caseCount - len(differences); agreeing < minAgreeing {
		t.Errorf("%d of %d cases agree, expected at least %d", agreeing, caseCount, minAgreeing)
	}
	lines := slices.Insert(differences, 0, fmt.Sprintf("# %d of %d cases agree. These do not; docs/expressions.md gives the reasons.", caseCount-len(differences), caseCount))
	actual := strings.Join(lines, "\n") + "\n"
	if *update {
		if err := os.WriteFile(listPath, []byte(actual), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if expected, _ := os.ReadFile(listPath); string(expected) != actual {
		t.Errorf("%s is out of date: run this test with -update, and review the change", listPath)
	}
}
