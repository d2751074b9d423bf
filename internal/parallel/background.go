package parallel

import "sync"

// Background runs one function at a time beside its caller. The zero value is ready to use.
type Background struct {
	running sync.WaitGroup
	err     error
}

// Start waits for the previous function and starts f, unless an earlier one has failed.
func (b *Background) Start(f func() error) error {
	if err := b.Wait(); err != nil {
		return err
	}
	b.running.Go(func() {
		_, b.err = RecoverPanic(func() (struct{}, error) { return struct{}{}, f() })
	})
	return nil
}

// Wait waits for the running function, and returns the first error so far.
func (b *Background) Wait() error {
	b.running.Wait()
	return b.err
}
