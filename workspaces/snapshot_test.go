package workspaces_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"edk/workspaces"
)

const snapshotTemplate = `
sources:
  rows: {key: id, fields: {id: int, a: %s, b: int, at: timestamp}}
pipelines:
  history: {from: rows, stages: [{snapshot: {track: [%s]}}]}
  timed: {from: rows, stages: [{filter: b < 2}, {snapshot: {track: [%[2]s], updated_at: at}}]}
  counted:
    from: rows
    stages: [{filter: b < 2}, {snapshot: {track: [%[2]s], updated_at: at}}, {window: {partition_by: id, selections: {revisions: count()}}}]
  open:
    from: rows
    stages: [{snapshot: {track: [%[2]s]}}, {filter: valid_to == null}, {select: {selections: [id, a, b, at, valid_from, valid_to]}}]
`

// A snapshotRow has times as days since the model's epoch, with 0 for null.
type snapshotRow struct{ a, b, at int }

type revision struct {
	snapshotRow

	from, to int
}

// referenceHistory has the revisions of each id.
type referenceHistory map[int][]revision

// merge is the reference implementation of the snapshot stage.
func (h referenceHistory) merge(rows map[int]snapshotRow, tracksB, usesUpdatedAt bool, now int) referenceHistory {
	next := referenceHistory{}
	for id := range snapshotKeyCount {
		revisions := slices.Clone(h[id])
		row, exists := rows[id]
		changeTime := now
		if usesUpdatedAt {
			exists = exists && row.b < 2
			if exists && row.at != 0 {
				changeTime = row.at
			}
		}
		if len(revisions) > 0 {
			last := &revisions[len(revisions)-1]
			changeTime = max(changeTime, last.from, last.to)
			if last.to == 0 && exists && last.a == row.a && (!tracksB || last.b == row.b) {
				last.snapshotRow, exists = row, false
			} else if last.to == 0 {
				last.to = changeTime
			}
		}
		if exists {
			revisions = append(revisions, revision{row, changeTime, 0})
		}
		next[id] = revisions
	}
	return next
}

// formatCSV is the expected output of testProject.formatCSV.
func (h referenceHistory) formatCSV(onlyOpen, withCount bool) string {
	text := "id,a,b,at,valid_from,valid_to"
	if withCount {
		text += ",revisions"
	}
	for id := range snapshotKeyCount {
		for _, r := range h[id] {
			if onlyOpen && r.to != 0 {
				continue
			}
			text += fmt.Sprintf(" %s,%s,%s", r.format(id), formatDay(r.from), formatDay(r.to))
			if withCount {
				text += fmt.Sprint(",", len(h[id]))
			}
		}
	}
	return text
}

func (r snapshotRow) format(id int) string {
	return fmt.Sprintf("%d,%d,%d,%s", id, r.a, r.b, formatDay(r.at))
}

func getDay(day int) time.Time { return time.Date(2030, 1, day, 0, 0, 0, 0, time.UTC) }

func formatDay(day int) string {
	if day == 0 {
		return ""
	}
	return getDay(day).Format(time.RFC3339)
}

func formatSnapshotRows(rows map[int]snapshotRow) string {
	text := "id,a,b,at\n"
	for _, id := range slices.Sorted(maps.Keys(rows)) {
		text += rows[id].format(id) + "\n"
	}
	return text
}

const snapshotKeyCount = 24

// A snapshotState is the contents of one version.
type snapshotState struct {
	rows           map[int]snapshotRow
	history, timed referenceHistory
	tracksB        bool
}

type snapshotModel struct {
	*testProject
	snapshotState

	random   *rand.Rand
	now      int
	isWide   bool
	versions map[int]snapshotState
}

func (m *snapshotModel) generateRows(count int) map[int]snapshotRow {
	rows := map[int]snapshotRow{}
	for range count {
		rows[m.random.IntN(snapshotKeyCount)] = snapshotRow{m.random.IntN(2), m.random.IntN(3), m.random.IntN(2) * max(m.now-m.random.IntN(9)+2, 1)}
	}
	return rows
}

func (m *snapshotModel) recordVersion(r *workspaces.Result, err error) {
	m.Helper()
	m.requireNoError(err)
	m.history, m.timed = m.history.merge(m.rows, m.tracksB, false, m.now), m.timed.merge(m.rows, m.tracksB, true, m.now)
	m.versions[r.Version] = m.snapshotState
}

func (m *snapshotModel) deployTemplate(o workspaces.CommitOptions, full bool) {
	track, typeOfA := "a", "int"
	if m.tracksB {
		track = "a, b"
	}
	if m.isWide {
		typeOfA = "decimal(0)"
	}
	m.writeFile("template.yaml", fmt.Sprintf(snapshotTemplate, typeOfA, track))
	m.recordVersion(m.tryDeploy(workspaces.DeployOptions{CommitOptions: o, Full: full}))
}

func (m *snapshotModel) getHead() int {
	head, err := m.w.Head(background)
	m.requireNoError(err)
	return head
}

func (m *snapshotModel) step() {
	m.now = max(m.now+m.random.IntN(4)-1, 1)
	o := workspaces.CommitOptions{Now: getDay(m.now)}
	m.rows = maps.Clone(m.rows)
	switch m.random.IntN(12) {
	case 0, 1, 2, 3:
		patch := m.generateRows(4)
		maps.Copy(m.rows, patch)
		r, err := m.w.Patch(background, "rows", newInput("csv", formatSnapshotRows(patch)), o)
		m.recordVersion(r, err)
		if summary := m.formatResult(r, err); strings.Contains(summary, "rebuilt") {
			m.Fatalf("a patch is not an update: %s", summary)
		}
	case 4, 5:
		id := m.random.IntN(snapshotKeyCount)
		delete(m.rows, id)
		m.recordVersion(m.w.DeleteKeys(background, "rows", []string{strconv.Itoa(id)}, o))
	case 6:
		m.rows = m.generateRows(m.random.IntN(3) * 15)
		m.recordVersion(m.w.Replace(background, "rows", newInput("csv", formatSnapshotRows(m.rows)), o))
	case 7, 8:
		m.tracksB, m.isWide = m.random.IntN(2) == 0, m.isWide || m.random.IntN(4) == 0
		m.deployTemplate(o, m.random.IntN(2) == 0)
	case 9:
		kept := slices.Sorted(maps.Keys(m.versions))
		version := kept[m.random.IntN(len(kept))]
		m.snapshotState = m.versions[version]
		m.recordVersion(m.w.Rollback(background, strconv.Itoa(version), o))
	case 10:
		_, err := m.w.GC(background, 1, nil)
		m.requireNoError(err)
		m.versions = map[int]snapshotState{m.getHead(): m.snapshotState}
	default:
		target := m.openWorkspace(m.w.Name + "x")
		m.formatResult(m.w.Promote(background, target, workspaces.DeployOptions{Create: true}))
		m.w, m.versions = target, map[int]snapshotState{1: m.snapshotState}
	}
}

func TestSnapshotAgreesWithReference(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &snapshotModel{testProject: newTestProject(t, ""), random: rand.New(rand.NewPCG(seed, 1)), now: 1, versions: map[int]snapshotState{}}
			m.root.ChunkRows, m.rows = 2<<seed, map[int]snapshotRow{}
			m.deployTemplate(workspaces.CommitOptions{Now: getDay(m.now)}, false)
			for range 50 {
				m.step()
				m.requireEqual(m.getCSV("history"), m.history.formatCSV(false, false))
				m.requireEqual(m.getCSV("open"), m.history.formatCSV(true, false))
				m.requireEqual(m.getCSV("timed"), m.timed.formatCSV(false, false))
				m.requireEqual(m.getCSV("counted"), m.timed.formatCSV(false, true))
			}
		})
	}
}
