// Package parallel runs tasks on all cores and hands their results back in order,
// so that neither rows nor errors depend on the number of threads.
package parallel

import (
	"context"
	"fmt"
	"iter"
	"sync"
)

// A Task is a piece of work that may run on any goroutine, at most once.
type Task[T any] func() (T, error)

// Done returns a task whose result is already known.
func Done[T any](v T) Task[T] { return func() (T, error) { return v, nil } }

// Failed returns a task that fails: the way a sequence of tasks reports an error.
func Failed[T any](err error) Task[T] {
	return func() (zero T, _ error) { return zero, err }
}

// Map appends f to each task. It runs where the task does, in parallel.
func Map[T, U any](tasks iter.Seq[Task[T]], f func(T) (U, error)) iter.Seq[Task[U]] {
	return func(yield func(Task[U]) bool) {
		for task := range tasks {
			next := func() (zero U, _ error) {
				v, err := task()
				if err != nil {
					return zero, err
				}
				return f(v)
			}
			if !yield(next) {
				return
			}
		}
	}
}

// RunOrdered runs tasks in parallel, a few ahead of the caller, and yields their
// results in order. The first error is the last thing yielded. No task is
// still running when the loop ends.
func RunOrdered[T any](job *Job, tasks iter.Seq[Task[T]]) iter.Seq2[T, error] {
	type call struct {
		task  Task[T]
		value T
		err   error
		done  chan struct{}
	}
	return func(yield func(T, error) bool) {
		lookahead := job.GetLookahead()
		queue := make(chan *call, lookahead)
		var workers sync.WaitGroup
		defer func() {
			close(queue)
			for range queue { //nolint:revive // drops the tasks that have not begun
			}
			workers.Wait()
		}()

		var pending []*call
		deliver := func() bool {
			c := pending[0]
			pending[0], pending = nil, pending[1:]
			<-c.done
			if c.err == nil {
				c.err = context.Cause(job)
			}
			return yield(c.value, c.err) && c.err == nil
		}
		started := 0
		for task := range tasks {
			c := &call{task: task, done: make(chan struct{})}
			pending = append(pending, c)
			queue <- c
			if started++; started <= job.Threads {
				workers.Go(func() {
					for c := range queue {
						c.value, c.err = RecoverPanic(c.task)
						close(c.done)
					}
				})
			}
			if len(pending) == lookahead && !deliver() {
				return
			}
		}
		for len(pending) > 0 {
			if !deliver() {
				return
			}
		}
	}
}

// Each calls use with every result, in order, on the caller's goroutine.
func Each[T any](job *Job, tasks iter.Seq[Task[T]], use func(T) error) error {
	for v, err := range RunOrdered(job, tasks) {
		if err != nil {
			return err
		}
		if err := use(v); err != nil {
			return err
		}
	}
	return nil
}

// For calls f(0) … f(n-1) in parallel and returns the error of the lowest i.
func For(job *Job, n int, f func(i int) error) error {
	if n == 1 {
		return f(0)
	}
	tasks := func(yield func(Task[int]) bool) {
		for i := range n {
			if !yield(func() (int, error) { return i, f(i) }) {
				return
			}
		}
	}
	return Each(job, tasks, func(int) error { return nil })
}

// RecoverPanic runs a task and turns a panic into an error.
func RecoverPanic[T any](task Task[T]) (v T, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("internal error in %s: %v", panicSite(), r)
		}
	}()
	return task()
}
