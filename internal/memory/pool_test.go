package memory_test

import (
	"math/rand/v2"
	"testing"

	"edk/internal/memory"
)

func TestReservationGetsHalfOfWhatOthersLeave(t *testing.T) {
	pool := memory.NewPool(1024)
	first, second := pool.NewReservation(), pool.NewChild().NewReservation()
	if first.TryResize(513) || !first.TryResize(500) || !first.TryGrow(12) || first.TryGrow(1) {
		t.Fatalf("expected a limit of 512 bytes, got %d", first.Limit())
	}
	if second.Limit() != 256 {
		t.Errorf("second limit is %d, expected 256", second.Limit())
	}
	first.Release()
	if second.Limit() != 512 {
		t.Errorf("limit after release is %d, expected 512", second.Limit())
	}
}

func TestChildPoolMeasuresItsOwnPeak(t *testing.T) {
	pool := memory.NewPool(1024)
	pool.NewReservation().Resize(300)
	child := pool.NewChild()
	reservation := child.NewReservation()
	reservation.Resize(2000)
	reservation.Resize(10)
	if child.Peak() != 2000 || child.Used() != 10 || pool.Peak() != 2300 || pool.Used() != 310 {
		t.Errorf("child has peak %d and uses %d; parent has peak %d and uses %d", child.Peak(), child.Used(), pool.Peak(), pool.Used())
	}
}

func TestGrantedReservationsStayNearCapacity(t *testing.T) {
	const capacity, count = 1 << 20, 16
	random, pool := rand.New(rand.NewPCG(1, 2)), memory.NewPool(capacity)
	var reservations [count]*memory.Reservation
	for i := range reservations {
		reservations[i] = pool.NewReservation()
	}
	for range 10_000 {
		reservations[random.IntN(count)].TryResize(random.Int64N(capacity >> random.IntN(10)))
	}
	if limit := int64(capacity + count*capacity/256); pool.Peak() > limit || pool.Peak() < capacity/2 {
		t.Errorf("peak is %d bytes, expected between %d and %d", pool.Peak(), capacity/2, limit)
	}
}
