package postgres

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"edk/source/internal/network"
)

// A config is a parsed DSN.
type config struct {
	*pgconn.Config

	// database identifies the server and database, whatever the credentials.
	database string
	// settings are server parameters, set for the transaction because a pooler rejects them at startup.
	settings map[string]string
}

// parseDSN also handles the libpq parameters that pgconn would send to the server as settings.
func parseDSN(dsn string) (*config, error) {
	parsed, err := pgconn.ParseConfig(dsn)
	if err != nil {
		// The driver's own message quotes the DSN, and redacts the password only where it can find it.
		return nil, errors.New("the dsn is not valid; write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded, " +
			"or host=HOST user=USER dbname=DATABASE, and check any files and options that it names")
	}
	c := &config{Config: parsed, settings: parsed.RuntimeParams}
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, network.ConnectTimeout)
	delete(c.settings, "client_encoding")
	c.RuntimeParams = map[string]string{
		"client_encoding":  "UTF8",
		"application_name": cmp.Or(c.takeSetting("application_name"), c.takeSetting("fallback_application_name"), "edk"),
	}
	for name := range c.settings {
		if name == "options" || strings.HasPrefix(name, "default_transaction_") { // too late once a transaction has begun
			c.RuntimeParams[name] = c.takeSetting(name)
		}
	}
	host := c.applyHostAddress()
	c.database = fmt.Sprintf("%q %d %q", host, c.Port, cmp.Or(c.Database, c.User))
	return c, cmp.Or(c.applyKeepAlive(), c.applyTLSVersions(), c.rejectUnsupported())
}

// takeSetting removes a setting and returns its value.
func (c *config) takeSetting(name string) string {
	value := c.settings[name]
	delete(c.settings, name)
	return value
}

// applyHostAddress replaces the DNS lookup of each host by its hostaddr, and returns the first server's name.
func (c *config) applyHostAddress() string {
	list := c.takeSetting("hostaddr")
	if list == "" {
		return c.Host
	}
	addresses := strings.Split(list, ",")
	hosts := []*string{&c.Host}
	for _, fallback := range c.Fallbacks {
		hosts = append(hosts, &fallback.Host)
	}
	// A host appears once for each TLS mode. Its TLS configuration keeps the name to verify.
	index, previous := 0, c.Host
	for _, host := range hosts {
		if *host != previous {
			index, previous = min(index+1, len(addresses)-1), *host
		}
		*host = cmp.Or(addresses[index], *host)
	}
	return c.Host
}

func (c *config) applyKeepAlive() error {
	values := map[string]int{"keepalives": 1}
	for _, name := range []string{"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"} {
		if text := c.takeSetting(name); text != "" {
			value, err := strconv.Atoi(text)
			if err != nil {
				return fmt.Errorf("the dsn parameter %s must be an integer", name)
			}
			values[name] = value
		}
	}
	dialer := &net.Dialer{Timeout: c.ConnectTimeout, KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable:   values["keepalives"] != 0,
		Idle:     time.Duration(values["keepalives_idle"]) * time.Second,
		Interval: time.Duration(values["keepalives_interval"]) * time.Second,
		Count:    values["keepalives_count"],
	}}
	c.DialFunc = dialer.DialContext
	return nil
}

func (c *config) applyTLSVersions() error {
	versions := map[string]uint16{"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}
	minVersion, minOK := versions[strings.ToLower(c.takeSetting("ssl_min_protocol_version"))]
	maxVersion, maxOK := versions[strings.ToLower(c.takeSetting("ssl_max_protocol_version"))]
	if !minOK || !maxOK {
		return errors.New("the dsn parameters ssl_min_protocol_version and ssl_max_protocol_version must be TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3")
	}
	for _, target := range append([]*pgconn.FallbackConfig{{TLSConfig: c.TLSConfig}}, c.Fallbacks...) {
		if target.TLSConfig != nil {
			target.TLSConfig.MinVersion, target.TLSConfig.MaxVersion = minVersion, maxVersion
		}
	}
	return nil
}

// rejectUnsupported ignores the remaining libpq parameters that only tune a connection,
// and fails on those that demand a protection which edk lacks.
func (c *config) rejectUnsupported() error {
	for _, name := range []string{"sslcompression", "gsslib", "gssdelegation", "load_balance_hosts", "tcp_user_timeout", "sslkeylogfile"} {
		delete(c.settings, name)
	}
	for _, name := range []string{"gssencmode", "replication", "requirepeer", "requiressl", "sslcrl", "sslcrldir"} {
		if value := c.takeSetting(name); !slices.Contains([]string{"", "0", "false", "off", "no", "disable", "prefer"}, value) {
			return fmt.Errorf("the dsn parameter %s is not supported with this value; remove it, and use sslmode to secure the connection", name)
		}
	}
	return nil
}
