package expr

// FindVariables describes a call that declares local variables: they are Args[1:1+count], and
// are in scope in Args[firstBody:]. For any other node, count is 0.
func (s *Syntax) FindVariables() (count, firstBody int) {
	if s.Kind != CallSyntax || !s.IsMethod || len(s.Args) < 3 || s.Args[1].identifier() == "" {
		return 0, 0
	}
	switch fn := functions()[s.Name]; {
	case s.Args[0].identifier()+"."+s.Name == bindFunction:
		return 1, 3
	case fn == nil || fn.loop == nil:
		return 0, 0
	case s.Name != "map" && len(s.Args) > 3 && s.Args[2].identifier() != "":
		return 2, 3
	}
	return 1, 2
}
