package template

func isDatabase(origin string) bool {
	return origin == "postgres" || origin == "mysql" || origin == "sqlite"
}

// checkLoading checks the options of incremental loading. origin is the key that names the input,
// and where describes it for a message.
func (s *Source) checkLoading(d *decoder, n *node, origin, where string) {
	hasFiles := origin == "file" || origin == "url"
	if origin != "workspace" {
		d.rejectKeys(n, where, "it applies to workspace", "stream", "at")
	} else {
		d.rejectKeys(n, where, "the stream keeps its keys and types; change them in a pipeline", "fields", "key", "on_duplicate")
		if !s.Stream.Given() {
			d.failf(s.Workspace.Pos, "workspace needs stream").Hintf("add stream: the name of a stream of that workspace")
		}
	}
	if !hasFiles && !isDatabase(origin) {
		d.rejectKeys(n, where, "it applies to files, URLs and databases", "mode", "delete_when", "cursor", "rejects", "unknown_fields")
		return
	}
	if s.UnknownFields == "ignore" && len(s.Fields) == 0 {
		d.failf(n.findKey("unknown_fields").pos(), "unknown_fields: ignore would drop every field").Hintf("declare the fields to keep under fields")
	}
	if s.IsReplicated() {
		d.rejectKeys(n, "with replication", "the stream mirrors the table", "mode", "delete_when", "cursor")
		return
	}
	switch {
	case s.Mode == ModeAppend && !hasFiles:
		d.failf(n.findKey("mode").pos(), "mode: append would repeat the query's rows at each deploy").Hintf("write mode: merge, with key and cursor")
	case s.Mode != ModeMerge:
		d.rejectKeys(n, "without mode: merge", "add mode: merge, and key", "delete_when", "cursor")
	case s.Key == nil:
		d.failf(n.findKey("mode").pos(), "mode: merge needs key").Hintf("add key, to say which row a new one replaces")
	default:
		d.rejectKeys(n, "with mode: merge", "the last row with a key always wins", "on_duplicate")
		if hasFiles {
			d.rejectKeys(n, where, "it applies to a query", "cursor")
		}
	}
}

func (q *PostgresQuery) check(d *decoder, n *node, valid bool) {
	switch given := d.checkExclusive(n, "query", "table"); {
	case !valid:
	case given == "":
		d.failf(n.pos(), "postgres needs query").Hintf("add query: the SQL; or table, with replication: true")
	case given == "table" && !q.Replication:
		d.failf(q.Table.Pos, "table needs replication: true").Hintf("to read the table without replication, write a query")
	case given == "query" && q.Replication:
		d.failf(q.Query.Pos, "a query cannot be replicated").Hintf("write table in place of query")
	}
}
