package workspaces_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"edk/workspaces"
)

const modelTemplate = `
sources:
  rows: {file: rows.csv, key: id, fields: {id: int, n: int}}
pipelines:
  scaled: {from: rows, stages: [{error: {if: n < 0, message: '"negative"'}}, {withFields: {n: n * %d}}]}
  was: {from: rows@prev}
`

// modelRows is rows of n by id.
type modelRows map[int]int

func (rows modelRows) csv(factor int) string {
	text := "id,n"
	for _, id := range slices.Sorted(maps.Keys(rows)) {
		text += fmt.Sprintf(" %d,%d", id, rows[id]*factor)
	}
	return text
}

func (rows modelRows) file() string { return strings.ReplaceAll(rows.csv(1), " ", "\n") + "\n" }

// A modelVersion is what one version should hold.
type modelVersion struct {
	base, rows, prev modelRows
	factor           int
	written          bool
}

// A model is the reference implementation of a workspace: the contents of every version that it keeps.
type model struct {
	*testProject

	random   *rand.Rand
	latest   int
	versions map[int]modelVersion
	tags     map[string]int
	file     modelRows
	factor   int
}

func (m *model) head() modelVersion { return m.versions[m.latest] }

func (m *model) randomRows(minValue int) modelRows {
	rows := modelRows{}
	for range m.random.IntN(6) {
		rows[m.random.IntN(8)] = minValue + m.random.IntN(3)
	}
	return rows
}

func (m *model) randomVersion() int {
	kept := slices.Sorted(maps.Keys(m.versions))
	return kept[m.random.IntN(len(kept))]
}

// expect checks a command's outcome against the state that it should lead to.
func (m *model) expect(next modelVersion, r *workspaces.Result, err error) {
	m.Helper()
	if slices.ContainsFunc(slices.Collect(maps.Values(next.rows)), func(n int) bool { return n < 0 }) {
		m.requireError(err, "negative")
		return
	}
	m.requireNoError(err)
	old := m.head()
	advances := m.latest == 0 || !maps.Equal(next.rows, old.rows) || next.factor != old.factor
	if advances {
		next.prev = old.rows
	}
	if advances || next.written != old.written || !maps.Equal(next.base, old.base) {
		m.latest++
		m.versions[m.latest] = next
	}
	m.requireEqual(strconv.Itoa(r.Version), strconv.Itoa(m.latest))
}

func (m *model) deploy() {
	m.writeFile("template.yaml", fmt.Sprintf(modelTemplate, m.factor))
	m.writeFile("rows.csv", m.file.file())
	o := workspaces.DeployOptions{Full: m.random.IntN(4) == 0}
	if m.random.IntN(2) == 0 {
		o.Overwrite = []string{"rows"}
	}
	r, err := m.tryDeploy(o)
	next := m.head()
	if next.factor = m.factor; !maps.Equal(m.file, next.base) {
		merged, ok := m.file, true
		if o.Overwrite == nil {
			merged, ok = mergeRows(next.base, next.rows, m.file)
		}
		if !ok {
			m.requireError(err, "--overwrite rows")
			return
		}
		next.base, next.rows, next.written = m.file, merged, !maps.Equal(merged, m.file)
	}
	m.expect(next, r, err)
}

// mergeRows is the reference three-way merge. ok is false on a conflict.
func mergeRows(base, written, file modelRows) (merged modelRows, ok bool) {
	const absent = -99
	lookUp := func(rows modelRows, id int) int {
		if n, ok := rows[id]; ok {
			return n
		}
		return absent
	}
	merged = modelRows{}
	for id := range 8 {
		b, w, f := lookUp(base, id), lookUp(written, id), lookUp(file, id)
		if w != b && f != b && w != f {
			return nil, false
		}
		if w == b {
			w = f
		}
		if w != absent {
			merged[id] = w
		}
	}
	return merged, true
}

// writeRows expects a write to leave those rows.
func (m *model) writeRows(rows modelRows) func(*workspaces.Result, error) {
	next := m.head()
	next.written, next.rows = next.written || !maps.Equal(rows, next.rows), rows
	return func(r *workspaces.Result, err error) { m.expect(next, r, err) }
}

func (m *model) step() {
	rows := modelRows{}
	maps.Copy(rows, m.head().rows)
	switch m.random.IntN(15) {
	case 12, 13, 14:
		m.file = maps.Clone(m.head().base)
		delete(m.file, m.random.IntN(8))
		m.file[m.random.IntN(8)] = m.random.IntN(3)
		m.deploy()
	case 0:
		m.file = m.randomRows(0)
		m.deploy()
	case 1:
		m.factor = 1 + m.random.IntN(2)
		m.deploy()
	case 2, 3:
		patch := m.randomRows(min(m.random.IntN(6)-1, 0))
		maps.Copy(rows, patch)
		m.writeRows(rows)(m.patch("rows", patch.file()))
	case 4:
		rows = m.randomRows(0)
		m.writeRows(rows)(m.w.Replace(background, "rows", newInput("csv", rows.file()), defaultCommit))
	case 5:
		a, b := m.random.IntN(8), m.random.IntN(8)
		maps.DeleteFunc(rows, func(id, _ int) bool { return id == a || id == b })
		m.writeRows(rows)(m.w.DeleteKeys(background, "rows", []string{strconv.Itoa(a), strconv.Itoa(b)}, defaultCommit))
	case 6:
		maps.DeleteFunc(rows, func(_, n int) bool { return n > 1 })
		m.writeRows(rows)(m.w.DeleteWhere(background, "rows", "n > 1", defaultCommit))
	case 7:
		next := m.head()
		next.rows, next.written = next.base, false
		r, err := m.w.Reset(background, "rows", defaultCommit)
		m.expect(next, r, err)
	case 8:
		m.rollback()
	case 9:
		name, number := fmt.Sprint("t", len(m.tags)), m.randomVersion()
		_, err := m.w.Tag(background, name, strconv.Itoa(number))
		m.requireNoError(err)
		m.tags[name] = number
	case 10:
		m.gc()
	default:
		m.switchWorkspace()
	}
}

func (m *model) rollback() {
	to := m.randomVersion()
	r, err := m.w.Rollback(background, strconv.Itoa(to), defaultCommit)
	if m.requireNoError(err); r.Changed {
		m.latest++
		m.versions[m.latest] = m.versions[to]
	}
	m.requireEqual(fmt.Sprint(m.head(), r.Version), fmt.Sprint(m.versions[to], m.latest))
}

func (m *model) gc() {
	keep := 1 + m.random.IntN(6)
	kept := slices.Sorted(maps.Keys(m.versions))
	dropped := slices.DeleteFunc(kept[:max(len(kept)-keep, 0)], func(n int) bool { return slices.Contains(slices.Collect(maps.Values(m.tags)), n) })
	r, err := m.w.GC(background, keep, nil)
	m.requireNoError(err)
	m.requireEqual(fmt.Sprint(r.Dropped), fmt.Sprint(dropped))
	for _, n := range dropped {
		delete(m.versions, n)
		_, err := m.w.Get(background, "rows", workspaces.Query{At: strconv.Itoa(n)})
		m.requireError(err, "dropped by gc")
	}
}

// switchWorkspace continues in a new workspace, made by clone or by promote.
func (m *model) switchWorkspace() {
	to := m.openWorkspace(m.w.Name + "x")
	if m.random.IntN(3) > 0 {
		m.requireNoError(m.w.Clone(background, to))
	} else {
		m.formatResult(m.w.Promote(background, to, workspaces.DeployOptions{Create: true}))
		m.versions, m.latest, m.tags = map[int]modelVersion{1: m.head()}, 1, map[string]int{}
	}
	m.requireNoError(m.w.Delete(background))
	m.w = to
}

func (m *model) check(at string, expected modelVersion) {
	m.Helper()
	for stream, rows := range map[string]string{"rows": expected.rows.csv(1), "scaled": expected.rows.csv(expected.factor), "was": expected.prev.csv(1)} {
		m.requireEqual(stream+" "+m.formatCSV(m.w.Get(background, stream, workspaces.Query{At: at})), stream+" "+rows)
	}
}

func (m *model) checkDiff(from, to int) {
	before, after := m.versions[from].rows, m.versions[to].rows
	var expected workspaces.Counts
	for id, n := range after {
		if was, ok := before[id]; !ok {
			expected.Added++
		} else if was != n {
			expected.Changed++
		}
	}
	expected.Removed = len(before) + expected.Added - len(after)
	diff, err := m.w.Diff(background, "rows", strconv.Itoa(from), strconv.Itoa(to))
	m.requireNoError(err)
	defer diff.Close()
	stat, err := diff.Stat()
	m.requireNoError(err)
	m.requireEqual(fmt.Sprint(stat.Counts), fmt.Sprint(expected))
}

func (m *model) checkHistory(id int) {
	var actual, expected []int
	var last modelRows
	for _, number := range slices.Sorted(maps.Keys(m.versions)) {
		was, had := last[id]
		last = m.versions[number].rows
		if is, has := last[id]; is != was || has != had {
			expected = slices.Insert(expected, 0, number)
		}
	}
	history, err := m.w.History(background, "rows", new(strconv.Itoa(id)))
	m.requireNoError(err)
	for _, r := range history {
		actual = append(actual, r.Version)
	}
	m.requireEqual(fmt.Sprint(actual), fmt.Sprint(expected))
}

func TestCommandsAgreeWithAModel(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &model{
				testProject: newTestProject(t, ""), random: rand.New(rand.NewPCG(seed, 0)),
				versions: map[int]modelVersion{}, tags: map[string]int{}, file: modelRows{1: 1}, factor: 1,
			}
			m.root.ChunkRows = 2 << seed
			m.deploy()
			for range 60 {
				m.step()
				m.check("HEAD", m.head())
				old := m.randomVersion()
				m.check(fmt.Sprint("HEAD~", m.latest-old), m.versions[old])
				m.checkDiff(old, m.randomVersion())
				m.checkHistory(m.random.IntN(8))
			}
			for tag, number := range m.tags {
				m.check(tag, m.versions[number])
			}
		})
	}
}

func TestPromoteGuardsWrittenRows(t *testing.T) {
	d := newShopProject(t)
	d.deploy()
	d.formatResult(d.patch("rows", "id,n\n7,7\n"))
	prod := d.openWorkspace("prod")
	d.requireNoError(d.w.Clone(background, prod))
	d.formatResult(d.patch("rows", "id,n\n8,8\n"))
	d.requireEqual(d.formatResult(d.w.Promote(background, prod, workspaces.DeployOptions{})), "v3")
	d.requireEqual(d.formatResult(d.w.Promote(background, prod, workspaces.DeployOptions{})), "v3")
	d.formatResult(prod.DeleteKeys(background, "rows", []string{"1"}, defaultCommit))
	_, err := d.w.Promote(background, prod, workspaces.DeployOptions{})
	d.requireError(err, "--overwrite rows")
	d.requireEqual(d.formatResult(d.w.Promote(background, prod, workspaces.DeployOptions{Overwrite: []string{"rows"}})), "v5")
	d.requireEqual(d.formatCSV(prod.Get(background, "total", workspaces.Query{})), "n 18")
}

func TestPromoteReplacesRowsFromEarlierPromotes(t *testing.T) {
	d := newShopProject(t)
	d.deploy()
	prod := d.openWorkspace("prod")
	promote := func(rows string) error {
		d.formatResult(d.patch("rows", "id,n\n"+rows))
		_, err := d.w.Promote(background, prod, workspaces.DeployOptions{Create: true})
		return err
	}
	d.requireNoError(promote("7,7\n"))
	d.requireNoError(promote("7,8\n"))

	// A write to the target stays guarded, even after a promote that has it too.
	d.formatResult(prod.DeleteKeys(background, "rows", []string{"1"}, defaultCommit))
	d.formatResult(d.w.DeleteKeys(background, "rows", []string{"1"}, defaultCommit))
	d.requireNoError(promote("8,8\n"))
	d.requireError(promote("1,1\n"), `workspace "prod"`)
}
