package remote

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"edk/source/internal/formattest"
)

// startAWS serves STS, and a bucket in eu-west-1 whose objects contain the caller's access key.
// A role's access key is its ARN and the key or token that assumed it.
func startAWS(t *testing.T) {
	formattest.UseStore(t, startServer(t, func(w http.ResponseWriter, r *http.Request) {
		_, scope, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
		accessKey, _, _ := strings.Cut(scope, "/")
		switch action := r.FormValue("Action"); {
		case r.FormValue("RoleArn") == "forbidden":
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprint(w, "<Error><Code>AccessDenied</Code><Message>not authorized</Message></Error>")
		case action != "":
			fmt.Fprintf(w, `<%sResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><%[1]sResult><Credentials>
				<AccessKeyId>%s(%s)</AccessKeyId><SecretAccessKey>s</SecretAccessKey></Credentials></%[1]sResult></%[1]sResponse>`,
				action, r.FormValue("RoleArn"), accessKey+r.FormValue("WebIdentityToken")+r.FormValue("ExternalId"))
		case accessKey != "" && !strings.Contains(scope, "/eu-west-1/"):
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			w.WriteHeader(http.StatusMovedPermanently)
		default:
			w.Header().Set("Last-Modified", time.Unix(0, 0).UTC().Format(http.TimeFormat))
			fmt.Fprint(w, "key:", accessKey)
		}
	}))
	t.Setenv("AWS_REGION", "us-east-2")
}

func TestCredentials(t *testing.T) {
	const address = "s3://bucket/a.csv"
	startAWS(t)
	requireContent(t, address, nil, "key:")
	tokenFile := createFile(t, "jwt\n").Name()
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", createFile(t, "[static]\naws_access_key_id=k\naws_secret_access_key=s\n[partial]\naws_access_key_id=k").Name())
	t.Setenv("AWS_CONFIG_FILE", createFile(t, strings.ReplaceAll(`[default];region=us-west-1;s3=;  addressing_style=path
[profile role];role_arn=r1;source_profile=static;external_id=-id
[profile chained];role_arn=r2;source_profile=role
[profile web];role_arn=r3;web_identity_token_file=`+tokenFile+`
[profile forbidden];role_arn=forbidden;source_profile=static
[profile cycle];role_arn=r;source_profile=cycle2
[profile cycle2];role_arn=r;source_profile=cycle
[profile orphan];role_arn=r;source_profile=absent
[profile unsourced];role_arn=r
[profile process];credential_process=false
[profile script];credential_process=echo '{"Version": 1, "AccessKeyId": "p", "SecretAccessKey": "s"}'`, ";", "\n")).Name())
	for profile, expected := range map[string]string{"": "", "static": "k", "role": "r1(k-id)", "chained": "r2(r1(k-id))", "web": "r3(jwt)", "script": "p"} {
		t.Setenv("AWS_PROFILE", profile)
		requireContent(t, address, nil, "key:"+expected)
	}
	for profile, message := range map[string]string{
		"absent": "no credentials", "partial": "partial", "forbidden": "not authorized", "cycle": "cycle",
		"orphan": `source "absent"`, "unsourced": "never queries a metadata service", "process": "exit status 1",
	} {
		t.Setenv("AWS_PROFILE", profile)
		_, err := downloadText(t, address, nil)
		formattest.AssertError(t, err, fmt.Sprintf("AWS profile %q", profile), message)
	}

	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", tokenFile)
	t.Setenv("AWS_ROLE_ARN", "r4")
	requireContent(t, address, nil, "key:r4(jwt)")
	t.Setenv("AWS_ACCESS_KEY_ID", "env")
	_, err := downloadText(t, address, nil)
	formattest.AssertError(t, err, "must be set together")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s")
	requireContent(t, address, nil, "key:env")
}

func TestMalformedCredentialsFileIsNotQuoted(t *testing.T) {
	startAWS(t)
	if err := os.WriteFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), []byte("[default]\naws_secret_access_key hunter2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := downloadText(t, "s3://bucket/a.csv", nil)
	if formattest.AssertError(t, err, "not valid INI"); strings.Contains(err.Error(), "hunter2") {
		t.Fatal(err)
	}
}
