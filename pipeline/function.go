package pipeline

import (
	"edk/pipeline/bind"
	"edk/template"
)

// CheckFunctions reports the errors in a template's functions that do not depend on a call.
func CheckFunctions(functions *template.Functions) error { return bind.CheckFunctions(functions) }
