package build

import (
	"time"

	"edk/internal/parallel"
)

const (
	maxConcurrentStreams = 4
	// minStreamMemory is the smallest share of the budget for which streams still run concurrently.
	minStreamMemory = 512 << 20
)

// divideMemory returns how many streams may run at once, given that at most width are independent,
// and the job that each runs under. They share one pool, and divide the memory for their buffers.
func divideMemory(job *parallel.Job, width int) (concurrency int, streamJob *parallel.Job) {
	concurrency = max(min(job.Threads, width, int(job.Memory/minStreamMemory), maxConcurrentStreams), 1)
	streamJob = new(*job)
	streamJob.Memory /= int64(concurrency)
	return concurrency, streamJob
}

// Schedule runs step on each of nodes, which are in topological order, as soon as its inputs among them have finished.
//
// A failure is stored in the node's Err and skips only the nodes downstream of it. Every other node still
// runs, with the same memory budget, so the set of errors does not depend on timing.
func (b *Build) Schedule(nodes []*Node, step func(*parallel.Job, *Node) error) {
	var ready []*Node
	readers, pendingInputs, depth := map[*Node][]*Node{}, map[*Node]int{}, map[*Node]int{}
	maxDepth := 0
	for _, s := range nodes {
		depth[s] = 1
		for _, ref := range s.Reads {
			if input := b.nodes[ref.Name]; depth[input] > 0 {
				readers[input] = append(readers[input], s)
				pendingInputs[s]++
				depth[s] = max(depth[s], depth[input]+1)
			}
		}
		maxDepth = max(maxDepth, depth[s])
		if pendingInputs[s] == 0 {
			ready = append(ready, s)
		}
	}
	// At most one node of the longest path runs at a time.
	concurrency, job := divideMemory(b.job, len(nodes)-maxDepth+1)
	finished := make(chan *Node)
	runningCount := 0
	for range nodes {
		for ; len(ready) > 0 && runningCount < concurrency; ready = ready[1:] {
			runningCount++
			go func(s *Node) {
				b.runStep(job, s, step)
				finished <- s
			}(ready[0])
		}
		s := <-finished
		runningCount--
		for _, reader := range readers[s] {
			reader.failed = reader.failed || s.failed
			pendingInputs[reader]--
			if pendingInputs[reader] == 0 {
				ready = append(ready, reader)
			}
		}
	}
}

func (b *Build) runStep(job *parallel.Job, s *Node, step func(*parallel.Job, *Node) error) {
	if s.failed || job.Err() != nil { // Build.Err reports a cancellation
		return
	}
	start := time.Now()
	b.reportProgress(s, 0, 0)
	_, s.Err = parallel.RecoverPanic(func() (struct{}, error) { return struct{}{}, step(job, s) })
	s.failed = s.Err != nil
	s.task.Time, s.task.Duration = start.UTC(), time.Since(start)
	b.reportProgress(s, 0, 1)
}
