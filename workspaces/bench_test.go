package workspaces_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"edk/workspaces"
)

const benchOrders = 1_000_000

func orderLines(step, quantity int) string {
	text := []byte("id,customer,quantity,price\n")
	for id := 0; id < benchOrders; id += step {
		text = fmt.Appendf(text, "%d,C%d,%d,%d.25\n", id, id*7919%100_000, quantity+id%9, id%500)
	}
	return string(text)
}

func newBenchProject(b *testing.B) *testProject {
	customers := []byte("customer,country\n")
	for id := range 100_000 {
		customers = fmt.Appendf(customers, "C%d,K%d\n", id, id%50)
	}
	d := newTestProject(b, `
sources:
  orders: {file: orders.csv, key: id}
  customers: {file: customers.csv, key: customer}
pipelines:
  lines: {from: orders, stages: [{leftJoin: {right_input: customers, using: [customer]}}, {withFields: {total: price * quantity}}]}
  revenue: {from: lines, stages: [{aggregate: {group_by: [country], aggregations: {total: sum(total)}}}]}
`, "orders.csv", orderLines(1, 1), "customers.csv", string(customers))
	d.deploy()
	return d
}

func BenchmarkDeployUnchanged(b *testing.B) {
	d := newBenchProject(b)
	d.deploy()
	for b.Loop() {
		d.deploy()
	}
}

func BenchmarkPatchScattered(b *testing.B) {
	d := newBenchProject(b)
	for quantity := 10; b.Loop(); quantity++ {
		d.formatResult(d.patch("orders", orderLines(benchOrders/1000, quantity)))
	}
}

func BenchmarkServicePatchScattered(b *testing.B) {
	d := newBenchProject(b)
	s, _ := d.startService(workspaces.RunOptions{})
	for quantity := 10; b.Loop(); quantity++ {
		_, err := s.Write(background, newPatch("orders", orderLines(benchOrders/1000, quantity), ""))
		d.requireNoError(err)
	}
}

func BenchmarkServiceSingleRowWrites(b *testing.B) {
	const clientCount = 64
	d := newBenchProject(b)
	s, _ := d.startService(workspaces.RunOptions{})
	var writeCount atomic.Int64
	var clients sync.WaitGroup
	b.ResetTimer()
	for range clientCount {
		clients.Go(func() {
			for n := writeCount.Add(1); n <= int64(b.N); n = writeCount.Add(1) {
				row := fmt.Appendf(nil, `{"id":%d,"customer":"C%d","quantity":1,"price":2.25}`, benchOrders+n, n*7919%100_000)
				if _, err := s.Write(background, workspaces.Write{Operation: workspaces.OperationPatch, Stream: "orders", Body: row, Format: "jsonl"}); err != nil {
					b.Error(err)
				}
			}
		})
	}
	clients.Wait()
	b.StopTimer()
}
