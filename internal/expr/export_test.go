package expr

// ErrLimit is the error of a row that exceeds the cost limit.
var ErrLimit = errLimit

// FunctionInfo is a function's entry in the reference, and the number of parameters of each overload.
type FunctionInfo struct {
	Section, Name, Usage, Doc, Example, Result string
	Arities                                    []int
}

// ListFunctions returns the functions in the order of the reference.
func ListFunctions() (all []FunctionInfo) {
	for _, s := range listSections() {
		for _, fn := range s.functions {
			info := FunctionInfo{s.title, fn.name, fn.usage, fn.doc, fn.example, fn.result, nil}
			for _, f := range fn.overloads {
				for omitted := range len(f.defaults) + 1 {
					info.Arities = append(info.Arities, len(f.params)+int(toBit(f.isVariadic))-omitted)
				}
			}
			all = append(all, info)
		}
	}
	return all
}
