package transfer

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"

	"edk/internal/parallel"
)

const (
	remoteFormat = 1
	headName     = "head"
	maxHeadSize  = 4 << 10
	// maxObjectSize exceeds the stored size of the largest block.
	maxObjectSize = 1<<30 + 1<<24
	// An object smaller than this is sent without first asking whether an interrupted push has left it.
	minResumedSize = 256 << 10
	maxConcurrency = 8
)

// An objectRef names an immutable object.
type objectRef struct {
	Hash string `json:"sha256"`
	Size int64  `json:"size"`
}

func newObjectRef(data []byte) objectRef {
	return objectRef{fmt.Sprintf("%x", sha256.Sum256(data)), int64(len(data))}
}

// isValid must hold before the hash is used in a path.
func (o objectRef) isValid() bool {
	sum, err := hex.DecodeString(o.Hash)
	return err == nil && len(sum) == sha256.Size && 0 <= o.Size && o.Size <= maxObjectSize
}

func (o objectRef) getName() string { return "objects/" + o.Hash[:2] + "/" + o.Hash[2:] }

// A head is the remote's only mutable file.
type head struct {
	Format int         `json:"edk_remote"`
	Latest manifestRef `json:"latest"`
}

// Traffic is what a push or pull exchanged with the remote, without retries.
type Traffic struct {
	Requests int64 `json:"requests"`
	Bytes    int64 `json:"bytes"` // sent and received
}

// A Remote is the state of one push or pull.
type Remote struct {
	job     *parallel.Job // its Threads is the number of concurrent requests
	address string
	backend backend

	requestCount, byteCount atomic.Int64

	headRevision string
	manifests    manifestLog
}

// Open returns the remote at address, without any I/O.
func Open(job *parallel.Job, address string) (*Remote, error) {
	b, err := openBackend(address)
	if err != nil {
		return nil, err
	}
	job = new(*job)
	job.Threads = int(min(max(job.Memory/(16*targetObjectSize), 1), maxConcurrency))
	return &Remote{job: job, address: address, backend: b}, nil
}

// GetTraffic returns the traffic so far.
func (r *Remote) GetTraffic() Traffic { return Traffic{r.requestCount.Load(), r.byteCount.Load()} }

func (r *Remote) countRequest(bytes int64) {
	r.requestCount.Add(1)
	r.byteCount.Add(bytes)
}

func (r *Remote) corruptionErrorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w: %s", r.address, ErrCorrupt, fmt.Sprintf(format, args...))
}

func (r *Remote) wrapError(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s %s: %w", r.address, verb, name, err)
}

// readHead loads the head and its manifest. A remote with no head has no manifests.
func (r *Remote) readHead() (err error) {
	var data []byte
	r.manifests = manifestLog{remote: r}
	r.headRevision, err = r.backend.read(r.job, headName, func(body io.Reader) (err error) {
		data, err = io.ReadAll(io.LimitReader(body, maxHeadSize))
		return err
	})
	r.countRequest(int64(len(data)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return r.wrapError("reading", headName, err)
	}
	var h head
	err = json.Unmarshal(data, &h)
	if h.Format > remoteFormat {
		return fmt.Errorf("%s has remote format %d, and this edk reads format %d; upgrade edk", r.address, h.Format, remoteFormat)
	}
	if err != nil || h.Format != remoteFormat || h.Latest.Sequence < 1 {
		return r.corruptionErrorf("its file %s is malformed, or was not written by edk", headName)
	}
	return r.manifests.loadLatest(h.Latest)
}

// download copies an object to the writer that openTarget returns for each attempt, and verifies its hash.
func (r *Remote) download(ref objectRef, openTarget func() (io.Writer, error)) error {
	if !ref.isValid() {
		return r.corruptionErrorf("it refers to an object with a malformed hash or size")
	}
	var actual objectRef
	_, err := r.backend.read(r.job, ref.getName(), func(body io.Reader) error {
		target, err := openTarget()
		if err == nil {
			actual, err = copyAndHash(target, io.LimitReader(body, ref.Size+1))
		}
		return err
	})
	r.countRequest(actual.Size)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return r.corruptionErrorf("%s is missing", ref.getName())
	case err == nil && actual != ref:
		return r.corruptionErrorf("%s does not match its SHA-256", ref.getName())
	}
	return r.wrapError("reading", ref.getName(), err)
}

func copyAndHash(to io.Writer, from io.Reader) (objectRef, error) {
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(to, sum), from)
	return objectRef{hex.EncodeToString(sum.Sum(nil)), size}, err
}

// readJSON returns the value of an object.
func readJSON[T any](r *Remote, ref objectRef) (value T, err error) {
	var data bytes.Buffer
	err = r.download(ref, func() (io.Writer, error) {
		data.Reset()
		return &data, nil
	})
	if err == nil && json.Unmarshal(data.Bytes(), &value) != nil {
		err = r.corruptionErrorf("%s is malformed", ref.getName())
	}
	return value, err
}

// upload stores an object, unless it is large and the remote has it.
func (r *Remote) upload(data []byte) (objectRef, error) {
	ref := newObjectRef(data)
	if ref.Size > maxObjectSize {
		return ref, fmt.Errorf("the push needs an object of %d bytes, and the limit is %d; drop some versions with workspace gc", ref.Size, maxObjectSize)
	}
	if ref.Size >= minResumedSize {
		r.countRequest(0)
		if exists, err := r.backend.exists(r.job, ref.getName()); exists || err != nil {
			return ref, r.wrapError("looking for", ref.getName(), err)
		}
	}
	r.countRequest(ref.Size)
	return ref, r.wrapError("writing", ref.getName(), r.backend.write(r.job, ref.getName(), data))
}
