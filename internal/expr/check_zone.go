package expr

import (
	"cmp"
	"slices"

	"edk/internal/column"
)

// resolveZones makes the default time zone explicit in the untyped call e, so that the tree does not depend
// on its Scope. It reports an error, and returns false, if there is no default and UTC would be a guess.
func (c *checker) resolveZones(e *Expr) bool {
	overloads := c.functions[e.name].findOverloads(c.compileAll(e.args))
	if len(overloads) == 0 {
		return true
	}
	switch zoneIndex := overloads[0].zoneIndex(); {
	case zoneIndex < 0:
		return c.resolveDateOperands(e)
	case zoneIndex < len(e.args) || c.isZoneInvariant(e):
		return true
	case c.scope.Zone != "":
		e.args = append(e.args, c.constantExpr(column.OfStrings(c.scope.Zone)))
		return true
	}
	sourceZone := ""
	for _, arg := range e.args {
		sourceZone = cmp.Or(sourceZone, arg.typ.Zone)
	}
	if sourceZone == "" {
		return true
	}
	e.args = append(e.args, c.constantExpr(column.OfStrings(sourceZone)))
	c.failf(c.offset, "%s has no zone argument and would use UTC, but its timestamp comes from a source with timezone %s", e.name, sourceZone).
		Hintf(`write %s, or set a top-level timezone: %s. For UTC, pass "UTC"`, e, sourceZone)
	return false
}

// isZoneInvariant reports whether the calendar function e has the same result in every zone.
func (c *checker) isZoneInvariant(e *Expr) bool {
	switch e.name {
	case "getSeconds", "getMilliseconds":
		return true
	case "truncate":
		unit, _ := c.compile(e.args[1]).constantString()
		return unit == "second" || unit == "minute"
	}
	return false
}

// resolveDateOperands converts each date that e uses as a timestamp to its midnight in the default zone.
func (c *checker) resolveDateOperands(e *Expr) bool {
	types := make([]column.Type, len(e.args))
	sourceZone := ""
	for i, arg := range e.args {
		isSearched := e.name == "in" && i == 1 || e.name == IndexOperator && i == 0
		if types[i] = arg.typ; isSearched && (arg.typ.Kind == column.List || arg.typ.Kind == column.Map) {
			types[i] = arg.typ.Fields[0].Type
		}
		sourceZone = cmp.Or(sourceZone, types[i].Zone)
	}
	hasKind := func(kind column.Kind) bool {
		return slices.ContainsFunc(types, func(t column.Type) bool { return t.Kind == kind })
	}
	zone := cmp.Or(c.scope.Zone, sourceZone)
	if zone == "" || zone == "UTC" || !hasKind(column.Timestamp) && !hasKind(column.Duration) {
		return true
	}
	for i, arg := range e.args {
		if types[i].Kind != column.Date {
			continue
		}
		if arg.typ.Kind != column.Date {
			c.failf(c.offset, "cannot look up a timestamp among dates, which start at different instants in %s and in UTC", zone).
				Hintf("look up its date, as in date(t, %q)", zone)
			return false
		}
		e.args[i] = c.typed(newCall("timestamp", arg, c.constantExpr(column.OfStrings(zone))))
		if c.scope.Zone == "" {
			c.failf(c.offset, "the date %s would be midnight in UTC, but the timestamp beside it comes from a source with timezone %s", arg, zone).
				Hintf(`write %s, or set a top-level timezone: %s. For UTC, pass "UTC"`, e.args[i], zone)
			return false
		}
	}
	return true
}
