package logical

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
)

// operations has a value of each operation type. The type's name is its name in JSON.
var operations = []Operation{
	&Scan{}, &Filter{}, &Project{}, &Assign{}, &Transform{}, &Unpack{}, &Merge{}, &Check{}, &Unnest{}, &Unpivot{}, &Union{},
	&Sort{}, &Limit{}, &Distinct{}, &Rekey{}, &Aggregate{}, &Window{}, &Join{}, &AsOfJoin{},
	&Repartition{}, &Partitioned{}, &PartitionInput{}, &Broadcast{}, &Snapshot{},
	&Expand{}, &Hierarchy{}, &Exec{},
	&Range{}, &Recursive{}, &WorkingTable{}, &Shared{},
}

// OpName returns the name of n's operation type.
func (n *Node) OpName() string { return reflect.TypeOf(n.Op).Elem().Name() }

// nodeFields is Node without its methods, so that encoding it does not recurse.
type nodeFields Node

type jsonNode[T any] struct {
	OpName      string `json:"op"`
	Description string `json:"description"` // the line of the text form; not decoded
	Arguments   T      `json:"arguments"`
	*nodeFields
}

// MarshalJSON implements json.Marshaler.
func (n *Node) MarshalJSON() ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false) // for the < and > in expressions
	err := encoder.Encode(jsonNode[Operation]{n.OpName(), n.Op.describe(n), n.Op, (*nodeFields)(n)})
	return data.Bytes(), err
}

// UnmarshalJSON implements json.Unmarshaler.
func (n *Node) UnmarshalJSON(data []byte) error {
	decoded := jsonNode[json.RawMessage]{nodeFields: (*nodeFields)(n)}
	if err := json.Unmarshal(data, &decoded); err != nil {
		return err
	}
	index := slices.IndexFunc(operations, func(op Operation) bool { return (&Node{Op: op}).OpName() == decoded.OpName })
	if index < 0 {
		return fmt.Errorf("unknown plan operation %q", decoded.OpName)
	}
	n.Op, _ = reflect.TypeAssert[Operation](reflect.New(reflect.TypeOf(operations[index]).Elem()))
	return json.Unmarshal(decoded.Arguments, n.Op)
}
