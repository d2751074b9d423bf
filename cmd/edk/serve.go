package main

import (
	"github.com/urfave/cli/v2"

	"edk/cmd/edk/internal/server"
)

func serveVerb() verb {
	return verb{
		name:    "serve",
		summary: "show workspaces in a read-only web view",
		details: "Serves every workspace, or only the one that -w names. Any address but loopback needs a token.",
		example: "edk serve\nEDK_TOKEN=$(cat token.txt) edk serve -w prod --listen 0.0.0.0:8080",
		flags:   serverFlags(),
		run:     runServe,
	}
}

// serverFlags are for the commands that listen for HTTP.
func serverFlags(more ...cli.Flag) []cli.Flag {
	return append(more,
		&cli.StringFlag{Name: "listen", Value: "127.0.0.1:7878", Usage: "listen on `HOST:PORT`; port 0 picks a free one"},
		&cli.StringFlag{Name: "token", EnvVars: []string{"EDK_TOKEN"}, Usage: "let in only those who have `TOKEN`"},
		listFlag("host", "also answer to the host name `NAME`"),
		textFlag("tls-cert", "serve HTTPS with the PEM certificate chain in `FILE`"),
		textFlag("tls-key", "the PEM private key `FILE` for --tls-cert"))
}

func runServe(s *session) error {
	if w, err := s.optionalWorkspace(); err != nil {
		return err
	} else if w != nil && !w.Exists() {
		warn("there is no workspace " + w.Name + " yet; the view will show it once it is deployed")
	}
	view, url, err := s.listen(server.Options{})
	if err != nil {
		return err
	}
	console.Printf("serving at %s (Ctrl-C stops)", url)
	return view.Serve(s.ctx)
}

// listen binds a server with options and serverFlags, and returns the URL to show the user.
func (s *session) listen(options server.Options) (view *server.Server, url string, err error) {
	if err := s.checkNotEmpty("tls-cert", "tls-key"); err != nil {
		return nil, "", err
	}
	if s.IsSet("tls-cert") != s.IsSet("tls-key") {
		return nil, "", usagef("--tls-cert and --tls-key must be used together")
	}
	options.Root, options.Workspace = s.root, s.String("workspace")
	options.Address, options.Token, options.Hosts = s.String("listen"), s.String("token"), s.StringSlice("host")
	options.CertificateFile, options.KeyFile = s.String("tls-cert"), s.String("tls-key")
	if view, err = server.Listen(options); err != nil {
		return nil, "", err
	}
	url = view.URL()
	if options.Token != "" {
		url += "?token=TOKEN"
	} else if view.Token != "" { // generated, so the user has no other way to learn it
		url += "?token=" + view.Token
	}
	return view, url, nil
}
