package parallel_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"edk/internal/parallel"
)

func TestResultsComeInOrderUpToTheFirstError(t *testing.T) {
	job := parallel.NewJob(t.Context())
	job.Threads = 4
	tasks := make([]parallel.Task[int], 200)
	for i := range tasks {
		if tasks[i] = parallel.Done(i); i >= 150 {
			tasks[i] = parallel.Failed[int](fmt.Errorf("task %d", i))
		}
	}
	var got []int
	err := parallel.Each(job, slices.Values(tasks), func(i int) error {
		got = append(got, i)
		return nil
	})
	if len(got) != 150 || !slices.IsSorted(got) || err == nil || err.Error() != "task 150" {
		t.Errorf("got %v and %v", got, err)
	}
}

func TestAPanicBecomesAnError(t *testing.T) {
	err := parallel.For(parallel.NewJob(t.Context()), 3, func(i int) error { panic(i) })
	if err == nil || !strings.Contains(err.Error(), "internal error in parallel_test.go") {
		t.Errorf("got %v", err)
	}
}

func TestCancellingStopsTheTasks(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	err := parallel.For(parallel.NewJob(ctx), 1<<40, func(int) error {
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
