package window

// A Reach bounds the rows around a row that a function's result for it depends on.
type Reach struct {
	Before, After int64 // in rows
	Nanos         int64 // before the row's time, in ascending order
}
