package template

import "edk/internal/diag"

// A Stage is a pointer to one of the structs that embed Head. In all of them
// a nil slice is an option left out, and an empty one was written empty.
type Stage interface {
	// Header tells which stage was written, and where.
	Header() *Head
	sealed()
}

// Stages is a list of stages.
type Stages []Stage

// Head is the key that introduces a stage.
type Head struct {
	Keyword string // "filter", "leftJoin", "warn"…
	Pos     diag.Pos
	// MacroNotes locate the uses of the macros that the stage comes from, innermost first.
	MacroNotes []diag.Note
}

// Header returns h.
func (h *Head) Header() *Head { return h }
func (*Head) sealed()         {}

// Selections are named expressions in order, with no name repeated.
type Selections []Selection

// A Selection computes one field.
type Selection struct {
	Name Name
	Expr Expr
	Bare bool // only a field's name was written; Expr is fields["name"]
}

// A SortTerm is one level of an ordering.
type SortTerm struct {
	Expr Expr
	Desc bool
}

// Filter keeps the rows where a condition holds.
type Filter struct {
	Head
	Condition Expr `key:",body"`
}

// WithFields adds or replaces fields.
type WithFields struct {
	Head
	Selections Selections `key:",body"`
}

// Select keeps just the given fields.
type Select struct {
	Head
	Selections Selections `key:"selections,required" doc:"The output's fields."`
	OutputKey  []Expr     `key:"output_key,filled" doc:"A new, unique key, over the output's fields and key."`
}

// DropFields removes fields.
type DropFields struct {
	Head
	Fields []Name `key:",body"`
}

// RenameFields renames fields, from each entry's Name to its Value.
type RenameFields struct {
	Head
	Renames []Entry[Name] `key:",body"`
}

// Distinct keeps one row for each value of By.
type Distinct struct {
	Head
	By      []Expr     `key:"by,filled" doc:"What makes rows alike. Default: all fields."`
	OrderBy []SortTerm `key:"order_by" doc:"The order among alike rows. Default: key order."`
	Keep    string     `key:"keep" enum:"first last" default:"first" doc:"Which of the alike rows stays."`
}

// Sort orders rows and keys them by position.
type Sort struct {
	Head
	By []SortTerm `key:",body,filled"`
}

// Limit keeps the first rows.
type Limit struct {
	Head
	Rows int `key:",body"`
}

// Aggregate reduces groups of rows, or all of them.
type Aggregate struct {
	Head
	GroupBy      Selections `key:"group_by" doc:"The first fields and the key. Without it the result is one struct."`
	Aggregations Selections `key:"aggregations" doc:"Fields computed with aggregate functions."`
	Rollup       bool       `key:"rollup" doc:"Add a subtotal row for each prefix of group_by, and the field grouping_level."`
}

// Hierarchy adds each row's path from its root, and its depth.
type Hierarchy struct {
	Head
	ParentKey []Expr `key:"parent_key,required,filled" doc:"The key of the row's parent: an expression, or a list for a tuple."`
}

// Window adds fields computed with window functions.
type Window struct {
	Head
	PartitionBy []Expr     `key:"partition_by" doc:"What divides rows into windows. Default: one window."`
	OrderBy     []SortTerm `key:"order_by" doc:"The order within a window, before key order."`
	Selections  Selections `key:"selections,required" doc:"The fields to add or replace."`
}

// Disaggregate makes a row of each element of a list or map.
type Disaggregate struct {
	Head
	Collection Expr       `key:"collection,required" doc:"The list or map."`
	Selections Selections `key:"selections" doc:"Fields to add, which may read item and index."`
	KeepEmpty  bool       `key:"keep_empty" doc:"Give one row for an empty or null collection."`
}

// Pivot makes a field of each listed value.
type Pivot struct {
	Head
	GroupBy     Selections `key:"group_by" doc:"The first fields and the key."`
	Name        Expr       `key:"name,required" doc:"The expression whose value chooses a row's field."`
	Values      []Value    `key:"values,required,filled" doc:"The values of name that become fields."`
	Aggregation Expr       `key:"aggregation,required" doc:"The aggregate expression for each cell."`
}

// Unpivot makes a row of each listed field. Exactly one of Fields and Except is not nil.
type Unpivot struct {
	Head
	Fields []Name `key:"fields,filled" doc:"The fields that become rows."`
	Except []Name `key:"except" doc:"The fields that stay; all others become rows."`
	Name   Name   `key:"name" default:"name" doc:"The output field for each field's name."`
	Value  Name   `key:"value" default:"value" doc:"The output field for each field's value."`
}

// Transform computes a plain value from a plain value.
type Transform struct {
	Head
	Expr Expr `key:",body"`
}

// Check reports the rows where a condition holds.
type Check struct {
	Head
	If      Expr `key:"if,required" doc:"True for a row to report."`
	Message Expr `key:"message" doc:"What to say about such a row."`
}

// Level is "error", "warn" or "log".
func (c *Check) Level() string { return c.Keyword }

// JoinKind tells the six joins apart. Its values are their keywords.
type JoinKind string

// The kinds of join.
const (
	InnerJoin JoinKind = "innerJoin"
	LeftJoin  JoinKind = "leftJoin"
	RightJoin JoinKind = "rightJoin"
	OuterJoin JoinKind = "outerJoin"
	SemiJoin  JoinKind = "semiJoin"
	AntiJoin  JoinKind = "antiJoin"
)

// Pairing is what all joins share. Using never comes with LeftKey or RightKey.
type Pairing struct {
	RightInput      Name       `key:"right_input,required,stream" doc:"The other stream."`
	LeftKey         []Expr     `key:"left_key,filled" doc:"What to match on the left: an expression or a list."`
	RightKey        []Expr     `key:"right_key,filled" doc:"What to match on the right: an expression or a list."`
	Using           []Name     `key:"using,filled" doc:"Fields that both sides match on."`
	MatchNulls      bool       `key:"match_nulls" doc:"Let a null in the keys match a null."`
	RightSelections Selections `key:"right_selections" doc:"Fields computed from the right row. Default: all of its fields."`
	RightPrefix     Name       `key:"right_prefix" doc:"Text to put before the right's default field names."`
}

// Join matches rows by equal keys, a condition or both.
type Join struct {
	Head
	Pairing
	Where          Expr       `key:"where" doc:"A further condition for a match, over left.x and right.x."`
	LeftSelections Selections `key:"left_selections" doc:"Fields computed from the left row. Default: all of its fields."`
	Many           bool       `key:"many" doc:"Allow several matches for a row."`
	OutputKey      []Expr     `key:"output_key,filled" doc:"A new, unique key, over the output's fields and key."`
}

// Kind tells which join this is.
func (j *Join) Kind() JoinKind { return JoinKind(j.Keyword) }

// AsOfJoin matches each row with the one closest in time.
type AsOfJoin struct {
	Head
	Pairing
	LeftTime  Expr   `key:"left_time,required" doc:"The left row's time."`
	RightTime Expr   `key:"right_time,required" doc:"The right row's time."`
	Direction string `key:"direction" enum:"backward forward nearest" default:"backward" doc:"Where to look from the left time."`
	Strict    bool   `key:"strict" doc:"Do not match equal times."`
	Tolerance Name   `key:"tolerance" doc:"The widest gap that matches: a duration such as 5m, or a number."`
}

// Concatenate puts other streams' rows after the current ones.
type Concatenate struct {
	Head
	DiscriminatorName  Name          `key:"discriminator_name" default:"discriminator" doc:"The field that tells where each row came from."`
	DiscriminatorValue Name          `key:"discriminator_value" doc:"Its text for the current rows. Default: the stream's name."`
	Inputs             []ConcatInput `key:"inputs,required,filled" doc:"The streams to add, in order."`
}

// A ConcatInput is one stream to add.
type ConcatInput struct {
	Input              Name `key:"input,required,stream,short" doc:"The stream."`
	DiscriminatorValue Name `key:"discriminator_value" doc:"The discriminator's text for its rows. Default: the stream's name."`
}

// Snapshot keeps a type-2 history of its input.
type Snapshot struct {
	Head
	Track     []Name `key:"track,filled" doc:"The fields in which a change opens a revision. Default: all."`
	UpdatedAt Expr   `key:"updated_at" doc:"The time of a row's change. Default: now()."`
}

func (s *Snapshot) check(d *decoder, _ *node, _ bool) { d.checkDistinctNames(s.Track, "track") }

// PartitionBy divides a collection by the values of some fields.
type PartitionBy struct {
	Head
	Fields []Name `key:",body,filled"`
}

// The names of the two partitions inside a PartitionedTransform.
const (
	This  = "this"
	Other = "other"
)

// PartitionedTransform runs stages on each partition, or pair of partitions.
type PartitionedTransform struct {
	Head
	Other    Name   `key:"other,stream" doc:"A partitioned stream to pair with."`
	From     string `key:"from" enum:"this other" default:"this" doc:"The partition that the first stage reads."`
	Unpaired string `key:"unpaired" enum:"drop empty error" default:"drop" doc:"What to do with a partition that has no partner."`
	Stages   Stages `key:"stages,required" doc:"The steps to run on each partition."`
}

// Merge ends a partitioning.
type Merge struct {
	Head
}

// A stageKind is one keyword of the language.
type stageKind struct {
	keyword string
	zero    Stage
	doc     string
}

var stageKinds = []stageKind{
	{"filter", (*Filter)(nil), "Keep the rows where an expression is true."},
	{"withFields", (*WithFields)(nil), "Add or replace fields. Each sees those before it."},
	{"select", (*Select)(nil), "Keep only the given fields, and optionally re-key."},
	{"dropFields", (*DropFields)(nil), "Remove fields."},
	{"renameFields", (*RenameFields)(nil), "Rename fields, old: new."},
	{"distinct", (*Distinct)(nil), "Keep one of each set of alike rows."},
	{"sort", (*Sort)(nil), "Order the rows and key them by position."},
	{"limit", (*Limit)(nil), "Keep the first rows."},
	{"aggregate", (*Aggregate)(nil), "Reduce each group of rows to one."},
	{"window", (*Window)(nil), "Add fields computed from neighbouring rows."},
	{"hierarchy", (*Hierarchy)(nil), "Add each row's path from its root, and its depth, by following parent keys."},
	{"exec", (*Exec)(nil), "Send rows through an external program. Needs --allow-exec."},
	{"disaggregate", (*Disaggregate)(nil), "Make a row of each element of a list or map."},
	{"pivot", (*Pivot)(nil), "Turn values into fields."},
	{"unpivot", (*Unpivot)(nil), "Turn fields into rows."},
	{"transform", (*Transform)(nil), "Compute a plain value from a plain value."},
	{"error", (*Check)(nil), "Fail the deploy if a row meets a condition."},
	{"warn", (*Check)(nil), "Warn of the rows that meet a condition."},
	{"log", (*Check)(nil), "Log the rows that meet a condition."},
	{string(InnerJoin), (*Join)(nil), "Join, keeping the rows that match."},
	{string(LeftJoin), (*Join)(nil), "Join, keeping every left row."},
	{string(RightJoin), (*Join)(nil), "Join, keeping every right row."},
	{string(OuterJoin), (*Join)(nil), "Join, keeping every row of both sides."},
	{string(SemiJoin), (*Join)(nil), "Keep the rows that have a match."},
	{string(AntiJoin), (*Join)(nil), "Keep the rows that have no match."},
	{"asOfJoin", (*AsOfJoin)(nil), "Join each row to the one closest in time."},
	{"concatenate", (*Concatenate)(nil), "Add the rows of other streams."},
	{"snapshot", (*Snapshot)(nil), "Keep every revision of each row, with valid_from and valid_to."},
	{"partitionBy", (*PartitionBy)(nil), "Divide the rows by the values of some fields."},
	{"partitionedTransform", (*PartitionedTransform)(nil), "Run stages on each partition, or pair of partitions."},
	{"merge", (*Merge)(nil), "End a partitioning."},
	{"use", (*macroUse)(nil), "Splice in the stages of a macro."},
}
