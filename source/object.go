package source

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
)

// An object is a file, an S3 object or a page, as a connector lists it.
type object struct {
	name string // unique in the source, with secrets redacted
	path string // its extension gives the default format
	// version changes whenever the content does, as an ETag does. It is empty if that cannot be guaranteed.
	version string
	// needsLastVersion keeps the version for reader.getLastVersion, as a conditional request requires.
	needsLastVersion bool
	partitions       []partition
	// getFileID, if set, returns an identifier that survives a rename, or "".
	getFileID func() string
	// hasChanged, if set, reports whether the content may have changed since it was listed.
	hasChanged func() bool
	// fetch makes the content available. It is called at most once, and only if the content is needed.
	fetch func() (content, error)
}

// content is the bytes of an object, which may be compressed.
type content struct {
	size int64
	open func() (readerAtCloser, error)
}

// getLastVersion returns the version that the named object, which has needsLastVersion, had in the last load, or "".
func (r *reader) getLastVersion(name string) string { return r.spec.Previous.Versions[name] }

// addObjects adds the inputs for those of a connector's objects that must be read. It is called once, with all of them in order.
func (r *reader) addObjects(objects []object) error {
	last := r.spec.Previous
	r.checkpoint.Versions = map[string]string{}
	for _, o := range objects {
		if o.needsLastVersion {
			r.checkpoint.Versions[o.name] = o.version
		}
	}
	if r.source.Accumulates() && r.spec.Exact == nil {
		if !last.IsRedefined {
			r.evidence = last.Inference
		}
		return r.addNewBytes(objects)
	}
	r.checkpoint.ObjectCount, r.checkpoint.ObjectHash = len(objects), hashObjects(objects)
	if count := last.ObjectCount; last.ObjectHash != "" && count <= len(objects) && last.ObjectHash == hashObjects(objects[:count]) {
		if count == len(objects) {
			return ErrUnchanged
		}
		if count > 0 && r.hasMixedFormats(objects) {
			return ErrRetyped
		}
		objects, r.isAppended, r.evidence = objects[count:], count > 0, last.Inference
	}
	r.isMixed = r.hasMixedFormats(objects)
	for _, o := range objects {
		c, err := o.fetch()
		if err == nil {
			err = r.addContent(o, c, input{format: r.getFormat(o)}, nil)
		}
		if err != nil {
			return err
		}
		r.postconditions = append(r.postconditions, func() error {
			if o.hasChanged != nil && o.hasChanged() {
				return fmt.Errorf("%s %w", o.name, errChangedDuringRead)
			}
			return nil
		})
	}
	return nil
}

// hashObjects returns a hash of the names and versions, or "" if any version is unknown.
func hashObjects(objects []object) string {
	hash := sha256.New()
	for _, o := range objects {
		if o.version == "" {
			return ""
		}
		fmt.Fprintf(hash, "%d:%s%d:%s", len(o.name), o.name, len(o.version), o.version)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func (r *reader) getFormat(o object) string {
	if r.format != "" {
		return r.format
	}
	return inferFormat(o.path)
}

// hasMixedFormats reports whether objects differ in format, so that the first are no guide to the types of the rest.
func (r *reader) hasMixedFormats(objects []object) bool {
	return slices.ContainsFunc(objects, func(o object) bool { return r.getFormat(o) != r.getFormat(objects[0]) })
}
