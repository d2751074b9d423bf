package source

import (
	"sync"

	"edk/source/postgres"
)

// A Session gives all the queries on each database one snapshot. The zero value is ready to use.
type Session struct {
	mutex     sync.Mutex
	snapshots map[string]*sharedSnapshot   // by database
	replicas  map[string]*postgres.Replica // by source name; only Subscribe writes it
}

type sharedSnapshot struct {
	mutex    sync.Mutex // a connection runs one query at a time
	snapshot interface{ Close() }
}

// lockSnapshot returns the session's snapshot of a database, for exclusive use until unlock is called.
func lockSnapshot[T any, P interface {
	*T
	Close()
}](s *Session, databaseID string) (snapshot P, unlock func()) {
	s.mutex.Lock()
	if s.snapshots == nil {
		s.snapshots = map[string]*sharedSnapshot{}
	}
	if s.snapshots[databaseID] == nil {
		s.snapshots[databaseID] = &sharedSnapshot{snapshot: P(new(T))}
	}
	shared := s.snapshots[databaseID]
	s.mutex.Unlock()

	shared.mutex.Lock()
	return shared.snapshot.(P), shared.mutex.Unlock
}

// Close ends the snapshots, once no read is in progress. A later read starts new ones.
func (s *Session) Close() {
	for _, shared := range s.snapshots {
		shared.snapshot.Close()
	}
	s.snapshots, s.replicas = nil, nil
}
