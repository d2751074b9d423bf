// Command writers is the load generator of the live suite. Its clients each send one row of a CSV file at a time, to
// edk run or to PostgreSQL, and wait for the commit. It prints its measurements as JSON.
package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"
)

var (
	rowsPath    = flag.String("rows", "", "the CSV file; its first field is a unique integer key")
	clientCount = flag.Int("clients", 64, "the number of concurrent clients")
	address     = flag.String("address", "", "the HOST:PORT of edk run; EDK_TOKEN holds its token")
	patchPath   = flag.String("patch", "", "the URL path of the patch call")
	changesPath = flag.String("changes", "", "the URL path of a subscription, whose latency is then measured")
	dsn         = flag.String("dsn", "", "the PostgreSQL server to write to, in place of edk")
	statement   = flag.String("statement", "", "the SQL statement, with a parameter for each field")
)

// A client commits the row at an index.
type client func(index int) error

type report struct {
	Seconds float64 `json:"seconds"`
	// Latencies are the seconds from sending each row until the subscriber received it.
	Latencies []float64 `json:"latencies,omitempty"`
}

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	text, err := os.ReadFile(*rowsPath)
	if err != nil {
		return err
	}
	records, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	if err != nil {
		return err
	}
	header, rows := records[0], records[1:]
	clients, requests := make([]client, *clientCount), encodeRequests(header, rows)
	for i := range clients {
		if *dsn != "" {
			clients[i], err = connectToPostgres(rows)
		} else {
			clients[i], err = connectToEdk(requests)
		}
		if err != nil {
			return err
		}
	}
	var receiveTimes map[string]time.Time
	var subscriber errgroup.Group
	if *changesPath != "" {
		events, err := subscribe()
		if err != nil {
			return err
		}
		defer events.Close()
		subscriber.Go(func() (err error) {
			receiveTimes, err = receiveKeys(events, len(rows))
			return err
		})
	}
	start := time.Now()
	sendTimes, err := sendRows(clients, len(rows))
	if err != nil {
		return err
	}
	result := report{Seconds: time.Since(start).Seconds()}
	if err := subscriber.Wait(); err != nil {
		return err
	}
	for i := range len(receiveTimes) {
		result.Latencies = append(result.Latencies, receiveTimes[rows[i][0]].Sub(sendTimes[i]).Seconds())
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

// sendRows returns the time at which each row was sent.
func sendRows(clients []client, rowCount int) ([]time.Time, error) {
	sendTimes := make([]time.Time, rowCount)
	var takenCount atomic.Int64
	var group errgroup.Group
	for _, send := range clients {
		group.Go(func() error {
			for {
				index := int(takenCount.Add(1)) - 1
				if index >= rowCount {
					return nil
				}
				sendTimes[index] = time.Now()
				if err := send(index); err != nil {
					return err
				}
			}
		})
	}
	return sendTimes, group.Wait()
}

func connectToPostgres(rows [][]string) (client, error) {
	ctx := context.Background()
	connection, err := pgconn.Connect(ctx, *dsn)
	if err != nil {
		return nil, err
	}
	_, err = connection.Prepare(ctx, "write", *statement, nil)
	return func(index int) error {
		values := make([][]byte, len(rows[index]))
		for i, cell := range rows[index] {
			if cell != "" {
				values[i] = []byte(cell)
			}
		}
		_, err := connection.ExecPrepared(ctx, "write", values, nil, nil).Close()
		return err
	}, err
}

// encodeRequests runs before the clock starts, since the clients share the cores with the server.
func encodeRequests(header []string, rows [][]string) [][]byte {
	requests := make([][]byte, len(rows))
	for i, row := range rows {
		var body strings.Builder
		_ = csv.NewWriter(&body).WriteAll([][]string{header, row}) // a Builder cannot fail
		requests[i] = fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: text/csv\r\nContent-Length: %d\r\n\r\n%s",
			*patchPath, *address, os.Getenv("EDK_TOKEN"), body.Len(), &body)
	}
	return requests
}

func connectToEdk(requests [][]byte) (client, error) {
	connection, err := net.Dial("tcp", *address)
	if err != nil {
		return nil, err
	}
	reader := bufio.NewReader(connection)
	return func(index int) error {
		if _, err := connection.Write(requests[index]); err != nil {
			return err
		}
		response, err := http.ReadResponse(reader, nil)
		if err != nil {
			return err
		}
		return errors.Join(checkStatus(response), response.Body.Close())
	}, nil
}

func checkStatus(response *http.Response) error {
	if response.StatusCode == http.StatusOK {
		return nil
	}
	body, _ := io.ReadAll(response.Body) // the status is the error
	return fmt.Errorf("%s: %s", response.Status, body)
}

func subscribe() (io.ReadCloser, error) {
	request, err := http.NewRequest(http.MethodGet, "http://"+*address+*changesPath, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+os.Getenv("EDK_TOKEN"))
	response, err := (&http.Client{Timeout: 10 * time.Minute}).Do(request)
	if err != nil {
		return nil, err
	}
	return response.Body, checkStatus(response)
}

// receiveKeys reads events until it has seen keyCount keys, and returns the time at which each arrived.
func receiveKeys(events io.Reader, keyCount int) (map[string]time.Time, error) {
	times := make(map[string]time.Time, keyCount)
	lines := bufio.NewScanner(events)
	for len(times) < keyCount {
		if !lines.Scan() {
			return nil, errors.Join(errors.New("the subscription ended after "+strconv.Itoa(len(times))+" keys"), lines.Err())
		}
		if _, rest, found := bytes.Cut(lines.Bytes(), []byte(`"key":`)); found {
			key, _, _ := bytes.Cut(rest, []byte(","))
			times[string(key)] = time.Now()
		}
	}
	return times, nil
}
