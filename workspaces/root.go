package workspaces

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"edk/internal/parallel"
	"edk/workspaces/internal/sandbox"
)

const (
	rootName  = ".edk"
	extension = ".db"
)

// A Root is a directory of workspaces, and the resource limits of the calls made through it.
type Root struct {
	Dir       string
	Memory    int64 // bytes for one call; 0 is DefaultMemory
	Threads   int   // 0 is every core
	ChunkRows int   // rows in a typical batch, on which no result depends; 0 is the default
	// AllowExec lets exec stages run their programs, with this process's privileges.
	AllowExec bool

	// Waiting, if set, is told when a call must wait for another process.
	Waiting func(message string)
	// Warn, if set, is told when a workspace's newest commit is unreadable and
	// the one before is read instead. Without it, that is an error.
	Warn func(error)
}

// FindRoot returns the root in dir. If dir is empty, that is the nearest .edk
// at or above the current directory, or else one in the current directory. The directory
// is made only when a workspace is.
func FindRoot(dir string) (*Root, error) {
	if scheme, _, isURL := strings.Cut(dir, "://"); isURL && len(scheme) > 1 { // C:// is a path on Windows
		return nil, fmt.Errorf("%w: the root must be a local directory, not a URL (%s://)", fs.ErrInvalid, scheme)
	}
	abs, err := filepath.Abs(dir)
	if err != nil || dir != "" {
		return &Root{Dir: abs}, err
	}
	for at := abs; ; at = filepath.Dir(at) {
		if found := filepath.Join(at, rootName); sandbox.IsDir(found) {
			return &Root{Dir: found}, nil
		}
		if filepath.Dir(at) == at {
			return &Root{Dir: filepath.Join(abs, rootName)}, nil
		}
	}
}

// DefaultMemory returns half of what the machine or container has.
func DefaultMemory() int64 { return defaultMemory() }

var defaultMemory = sync.OnceValue(func() int64 {
	total, err := memlimit.FromSystem()
	if err != nil {
		total = 2 << 30
	}
	if limit, err := memlimit.FromCgroup(); err == nil && limit > 0 {
		total = min(total, limit)
	}
	return int64(total / 2)
})

func (r *Root) job(ctx context.Context) *parallel.Job {
	job := parallel.NewJob(ctx)
	if r.Memory > 0 {
		job.SetMemory(r.Memory)
	} else {
		job.SetMemory(DefaultMemory())
	}
	job.Threads, job.ChunkRows = cmp.Or(max(r.Threads, 0), job.Threads), cmp.Or(max(r.ChunkRows, 0), job.ChunkRows)
	job.AllowExec = r.AllowExec
	return job
}

// create makes the directory. It adds a .gitignore if the directory is new or is named .edk.
func (r *Root) create() error {
	own := filepath.Base(r.Dir) == rootName || !sandbox.IsDir(r.Dir)
	if err := os.MkdirAll(r.Dir, 0o777); err != nil || !own {
		return err
	}
	ignore := filepath.Join(r.Dir, ".gitignore")
	if _, err := os.Lstat(ignore); err == nil {
		return nil
	}
	return os.WriteFile(ignore, []byte("*\n"), 0o666)
}

// Workspace checks a name and returns a handle. The workspace need not exist yet.
func (r *Root) Workspace(name string) (*Workspace, error) {
	if !isValidName(name) {
		return nil, newErrorf("%q cannot name a workspace", name).
			Hintf("use up to 100 letters, digits, spaces, dots, dashes and underscores, starting with a letter, digit or underscore")
	}
	dir, err := filepath.Abs(r.Dir)
	return &Workspace{Name: name, root: r, dir: dir}, err
}

// isValidName reports whether name is safe as a file name and as a command-line argument.
func isValidName(name string) bool {
	return len(name) <= 100 && filepath.IsLocal(name) && !strings.ContainsAny(name[:1], " .-") && !strings.HasSuffix(name, " ") &&
		!strings.ContainsFunc(name, func(c rune) bool {
			return !unicode.In(c, unicode.Letter, unicode.Digit, unicode.Mark) && !strings.ContainsRune(" .-_", c)
		})
}

// Names returns the workspaces' names in order, without opening any.
func (r *Root) Names() ([]string, error) {
	entries, err := os.ReadDir(r.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), extension); ok && isValidName(name) && !entry.IsDir() {
			names = append(names, name)
		}
	}
	return names, err
}

// WorkspaceInfo describes a workspace.
type WorkspaceInfo struct {
	Name    string    `json:"name"`
	Version int       `json:"version"` // the latest; 0 if there is none
	Time    time.Time `json:"time,omitzero"`
	Streams int       `json:"streams"`
	Size    int64     `json:"size"`
	Error   string    `json:"error,omitempty"` // why it cannot be read
}

// List describes every workspace, including any that cannot be read.
func (r *Root) List(ctx context.Context) ([]WorkspaceInfo, error) {
	names, err := r.Names()
	list := make([]WorkspaceInfo, len(names))
	for i, name := range names {
		list[i].Name = name
		if err := r.describe(ctx, &list[i]); err != nil {
			list[i].Error = err.Error()
		}
	}
	return list, cmp.Or(err, ctx.Err())
}

func (r *Root) describe(ctx context.Context, info *WorkspaceInfo) error {
	w, err := r.Workspace(info.Name)
	if err != nil {
		return err
	}
	if file, err := os.Stat(w.Path()); err == nil {
		info.Size = file.Size()
	}
	s, snap, err := w.openAt(ctx, "")
	if err != nil {
		return err
	}
	info.Version, info.Time, info.Streams = snap.Version.Number, snap.Version.Time, len(snap.Streams)
	return s.close()
}
