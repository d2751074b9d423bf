package arrow

import (
	"fmt"
	"reflect"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

const uuidExtensionName = "arrow.uuid"

// uuidType is the canonical UUID extension. The package of arrow-go that defines it would link a second Parquet library.
type uuidType struct{ arrow.ExtensionBase }

type uuidArray struct{ array.ExtensionArrayBase }

func init() {
	_ = arrow.RegisterExtensionType(&uuidType{}) // fails only if the program has registered an equivalent
}

func (*uuidType) ArrayType() reflect.Type { return reflect.TypeFor[uuidArray]() }
func (*uuidType) ExtensionName() string   { return uuidExtensionName }
func (*uuidType) Serialize() string       { return "" }

func (*uuidType) ExtensionEquals(other arrow.ExtensionType) bool {
	return other.ExtensionName() == uuidExtensionName
}

func (*uuidType) Deserialize(storage arrow.DataType, _ string) (arrow.ExtensionType, error) {
	if !arrow.TypeEqual(storage, &arrow.FixedSizeBinaryType{ByteWidth: 16}) {
		return nil, fmt.Errorf("a UUID field is stored as %s, not as 16 bytes", storage)
	}
	return &uuidType{arrow.ExtensionBase{Storage: storage}}, nil
}
