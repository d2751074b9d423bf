package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// contentSecurityPolicy lets a page load only this server's files, and makes the browser reject any text used as HTML.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// originCheck rejects a POST whose Origin is another site, for browsers that send no Sec-Fetch-Site.
var originCheck http.CrossOriginProtection

// withAccessControl rejects requests from other users, hosts and sites.
func (s *Server) withAccessControl(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentSecurityPolicy)
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cache-Control", "no-store")
		site := r.Header.Get("Sec-Fetch-Site")
		switch {
		case r.URL.Path == healthPath: // a load balancer has no token and may use any host name
			next.ServeHTTP(w, r)
		case !s.isAllowedHost(r.Host):
			sendError(w, http.StatusForbidden, "the Host header is not allowed; use its address, or start it with --host NAME")
		case s.Token == "" && r.Context().Value(sameUserKey{}) != true:
			sendError(w, http.StatusForbidden, "this server answers only the user who started it; start it with EDK_TOKEN to admit other users")
		case r.URL.Path != "/" && (site == "cross-site" || site == "same-site"), originCheck.Check(r) != nil:
			sendError(w, http.StatusForbidden, "other sites may not use this server")
		case s.Token != "" && r.URL.Path == "/" && equalConstantTime(r.URL.Query().Get("token"), s.Token):
			// Take the token out of the address bar.
			http.SetCookie(w, s.newCookie())
			h.Set("Location", "./")
			w.WriteHeader(http.StatusSeeOther)
		case !s.isAuthorized(r):
			h.Set("WWW-Authenticate", "Bearer")
			sendError(w, http.StatusUnauthorized, "this server needs its token; open /?token=TOKEN, or send Authorization: Bearer TOKEN")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isAllowedHost checks the Host header, so that a site cannot point its own name at this server and read it.
func (s *Server) isAllowedHost(authority string) bool {
	host := (&url.URL{Host: authority}).Hostname()
	if isLoopback(host) {
		return true
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return s.Token != ""
	}
	own, _, _ := net.SplitHostPort(s.Address)
	return host != "" && slices.ContainsFunc(append([]string{own}, s.Hosts...), func(name string) bool { return strings.EqualFold(name, host) })
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func (s *Server) isAuthorized(r *http.Request) bool {
	if s.Token == "" || s.hasBearerToken(r) {
		return true
	}
	expected := s.newCookie()
	got, err := r.Cookie(expected.Name)
	return err == nil && equalConstantTime(got.Value, expected.Value)
}

func (s *Server) hasBearerToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return s.Token != "" && strings.EqualFold(scheme, "Bearer") && equalConstantTime(token, s.Token)
}

// newCookie is named for the port, since a browser shares cookies among the ports of a host.
func (s *Server) newCookie() *http.Cookie {
	sum := sha256.Sum256([]byte(s.Token))
	return &http.Cookie{
		Name: fmt.Sprintf("edk-%d", s.listener.Addr().(*net.TCPAddr).Port), Value: hex.EncodeToString(sum[:]),
		Path: "/", HttpOnly: true, Secure: s.tlsConfig != nil, SameSite: http.SameSiteLaxMode,
	}
}

func equalConstantTime(a, b string) bool {
	return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1
}
