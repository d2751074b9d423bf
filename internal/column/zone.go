package column

import "slices"

// WithZone returns t with every timestamp in it, at any depth, annotated with zone.
func (t Type) WithZone(zone string) Type {
	if t.Kind == Timestamp {
		t.Zone = zone
	}
	t.Fields = withZone(t.Fields, zone)
	return t
}

// WithZone returns s with every timestamp in its key and fields annotated with zone.
func (s Schema) WithZone(zone string) Schema {
	if zone != "" {
		s.Key, s.Fields = withZone(s.Key, zone), withZone(s.Fields, zone)
	}
	return s
}

func withZone(fields []Field, zone string) []Field {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Type = fields[i].Type.WithZone(zone)
	}
	return fields
}

// WithZonesOf returns s with the zone annotations of other, for each key part at the
// same index and each field of the same name whose types are equal.
func (s Schema) WithZonesOf(other Schema) Schema {
	s.Key, s.Fields = slices.Clone(s.Key), slices.Clone(s.Fields)
	for i := range min(len(s.Key), len(other.Key)) {
		if s.Key[i].Type.Equal(other.Key[i].Type) {
			s.Key[i].Type = other.Key[i].Type
		}
	}
	types := make(map[string]Type, len(other.Fields))
	for _, f := range other.Fields {
		types[f.Name] = f.Type
	}
	for i, f := range s.Fields {
		if t := types[f.Name]; t.Equal(f.Type) {
			s.Fields[i].Type = t
		}
	}
	return s
}

// HasTimes reports whether the key or fields of s contain a date or a timestamp, at any depth.
func (s Schema) HasTimes() bool { return hasTimes(s.Key) || hasTimes(s.Fields) }

func hasTimes(fields []Field) bool {
	return slices.ContainsFunc(fields, func(f Field) bool {
		return f.Type.Kind == Date || f.Type.Kind == Timestamp || hasTimes(f.Type.Fields)
	})
}
