package server

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
)

// sameUserKey is the context key for whether a connection comes from the server's own user or from root.
type sameUserKey struct{}

// identifyPeer is the ConnContext of a server without a token. Any user can connect to loopback, but only
// the owner may read a workspace's file.
func identifyPeer(ctx context.Context, conn net.Conn) context.Context {
	uid, found := findSocketOwner(conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr).Port)
	return context.WithValue(ctx, sameUserKey{}, found && (uid == os.Geteuid() || uid == 0))
}

// findSocketOwner returns the user of the open TCP socket that is bound to local and connected to remotePort,
// which is 0 for a listener. Only Linux has the tables that it reads; see proc_net(5).
func findSocketOwner(local *net.TCPAddr, remotePort int) (uid int, found bool) {
	const localField, remoteField, uidField, inodeField = 1, 2, 7, 9
	for path, ip := range map[string]net.IP{"/proc/net/tcp": local.IP.To4(), "/proc/net/tcp6": local.IP.To16()} {
		var address []byte
		for ; len(ip) > 0; ip = ip[4:] {
			address = fmt.Appendf(address, "%08X", binary.NativeEndian.Uint32(ip))
		}
		address = fmt.Appendf(address, ":%04X", local.Port)
		remoteSuffix := fmt.Sprintf(":%04X", remotePort)
		table, _ := os.ReadFile(path) // a missing table has no sockets
		for line := range strings.Lines(string(table)) {
			f := strings.Fields(line)
			if len(f) > inodeField && f[localField] == string(address) && strings.HasSuffix(f[remoteField], remoteSuffix) && f[inodeField] != "0" {
				uid, err := strconv.Atoi(f[uidField])
				return uid, err == nil
			}
		}
	}
	return 0, false
}
