package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"edk/source/internal/network"
)

// awsConfig resolves credentials in the order of the AWS SDKs, but never from an instance or container
// metadata service. It uses minio's providers: the AWS SDK would add 6% to every command's initialization.
type awsConfig struct {
	configFile, credentialsFile *ini.File

	profileName string
	region      string // empty if none is configured
	providers   *credentials.CredContext
}

func loadAWSConfig(ctx context.Context) (*awsConfig, error) {
	loadFile := func(variable, name string) (*ini.File, error) {
		path := os.Getenv(variable)
		if home, err := os.UserHomeDir(); path == "" && err == nil {
			path = filepath.Join(home, ".aws", name)
		}
		file, err := ini.LoadSources(ini.LoadOptions{Loose: true, AllowNestedValues: true, SpaceBeforeInlineComment: true}, path)
		if _, isPathError := errors.AsType[*os.PathError](err); err != nil && !isPathError {
			err = fmt.Errorf("the AWS %s file is not valid INI", name) // the parser quotes the line, which may hold a key
		}
		return file, err
	}
	configFile, configErr := loadFile("AWS_CONFIG_FILE", "config")
	credentialsFile, credentialsErr := loadFile("AWS_SHARED_CREDENTIALS_FILE", "credentials")
	if err := cmp.Or(configErr, credentialsErr); err != nil {
		if _, envErr := readEnvCredentials(); envErr != nil {
			return nil, err
		}
		configFile, credentialsFile = ini.Empty(), ini.Empty() // the environment's keys need neither file
	}
	c := &awsConfig{
		configFile: configFile, credentialsFile: credentialsFile,
		profileName: cmp.Or(os.Getenv("AWS_PROFILE"), "default"),
		providers:   &credentials.CredContext{Client: &http.Client{Transport: newTransport()}, Context: ctx},
	}
	c.region = cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), c.readProfile(c.profileName)["region"])
	return c, nil
}

// readProfile merges a profile's settings from both files.
func (c *awsConfig) readProfile(name string) map[string]string {
	settings := map[string]string{}
	if name == "default" {
		maps.Copy(settings, c.configFile.Section(name).KeysHash())
	}
	maps.Copy(settings, c.configFile.Section("profile "+name).KeysHash())
	maps.Copy(settings, c.credentialsFile.Section(name).KeysHash())
	return settings
}

var errNoCredentials = errors.New("no credentials are configured")

// resolveCredentials returns anonymous credentials only if none are configured.
func (c *awsConfig) resolveCredentials() (credentials.Value, error) {
	if value, err := readEnvCredentials(); !errors.Is(err, errNoCredentials) {
		return value, err
	}
	if tokenFile := os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"); tokenFile != "" {
		return c.assumeWebIdentityRole(os.Getenv("AWS_ROLE_ARN"), tokenFile)
	}
	value, err := c.resolveProfile([]string{c.profileName})
	if err == errNoCredentials && os.Getenv("AWS_PROFILE") == "" { //nolint:errorlint // a wrapped one is about a role's source
		return credentials.Value{SignerType: credentials.SignatureAnonymous}, nil
	}
	if err != nil {
		return value, fmt.Errorf("AWS profile %q: %w", c.profileName, err)
	}
	return value, nil
}

func readEnvCredentials() (credentials.Value, error) {
	value, err := (&credentials.EnvAWS{}).RetrieveWithCredContext(nil)
	switch {
	case value.AccessKeyID == "" && value.SecretAccessKey == "":
		return value, errNoCredentials
	case value.AccessKeyID == "" || value.SecretAccessKey == "":
		return value, errors.New("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must be set together")
	}
	return value, err
}

// resolveProfile resolves the last profile of a source_profile chain.
func (c *awsConfig) resolveProfile(chain []string) (value credentials.Value, err error) {
	name := chain[len(chain)-1]
	profile := c.readProfile(name)
	roleARN, sourceName := profile["role_arn"], profile["source_profile"]
	switch {
	case roleARN == "", len(chain) > 1 && profile["aws_access_key_id"] != "":
		return c.readProfileCredentials(name)
	case profile["web_identity_token_file"] != "":
		return c.assumeWebIdentityRole(roleARN, profile["web_identity_token_file"])
	case profile["mfa_serial"] != "":
		return value, errors.New("mfa_serial is not supported; export the role's credentials first")
	case profile["credential_source"] == "Environment":
		value, err = readEnvCredentials()
	case sourceName == "":
		return value, errors.New("role_arn needs source_profile, web_identity_token_file or credential_source = Environment; " +
			"edk never queries a metadata service")
	case sourceName == name:
		value, err = c.readProfileCredentials(name)
	case slices.Contains(chain, sourceName):
		return value, fmt.Errorf("source_profile %q forms a cycle", sourceName)
	default:
		value, err = c.resolveProfile(append(chain, sourceName))
	}
	if err != nil {
		return value, fmt.Errorf("source %q: %w", cmp.Or(sourceName, "Environment"), err)
	}
	return c.callSTS(&credentials.STSAssumeRole{STSEndpoint: c.stsEndpoint(), Options: credentials.STSAssumeRoleOptions{
		AccessKey: value.AccessKeyID, SecretKey: value.SecretAccessKey, SessionToken: value.SessionToken,
		Location: cmp.Or(c.region, "us-east-1"), RoleARN: roleARN,
		RoleSessionName: cmp.Or(profile["role_session_name"], "edk"), ExternalID: profile["external_id"],
	}})
}

// readProfileCredentials resolves a profile's static keys, SSO session or credential_process.
func (c *awsConfig) readProfileCredentials(name string) (credentials.Value, error) {
	profile := c.readProfile(name)
	switch {
	case cmp.Or(profile["aws_access_key_id"], profile["aws_secret_access_key"], profile["sso_session"], profile["sso_start_url"]) != "":
		return (&credentials.FileAWSCredentials{Profile: name}).RetrieveWithCredContext(c.providers)
	case profile["credential_process"] != "":
		return runCredentialProcess(c.providers.Context, profile["credential_process"])
	}
	return credentials.Value{}, errNoCredentials
}

// runCredentialProcess uses the shell, as the AWS SDK does. minio rejects a command with quotes or no arguments.
func runCredentialProcess(ctx context.Context, commandLine string) (credentials.Value, error) {
	command := exec.CommandContext(ctx, "sh", "-c", commandLine)
	if runtime.GOOS == "windows" {
		command = exec.CommandContext(ctx, "cmd.exe", "/C", commandLine)
	}
	output, err := command.Output()
	if err != nil {
		return credentials.Value{}, fmt.Errorf("credential_process: %w", err)
	}
	value := credentials.Value{SignerType: credentials.SignatureV4}
	if json.Unmarshal(output, &value) != nil || value.AccessKeyID == "" || value.SecretAccessKey == "" {
		return value, errors.New("credential_process did not print JSON with AccessKeyId and SecretAccessKey")
	}
	return value, nil
}

func (c *awsConfig) assumeWebIdentityRole(roleARN, tokenFile string) (credentials.Value, error) {
	token, err := os.ReadFile(tokenFile)
	if err != nil {
		return credentials.Value{}, fmt.Errorf("reading the web identity token: %w", err)
	}
	getToken := func() (*credentials.WebIdentityToken, error) {
		return &credentials.WebIdentityToken{Token: strings.TrimSpace(string(token))}, nil
	}
	return c.callSTS(&credentials.STSWebIdentity{STSEndpoint: c.stsEndpoint(), RoleARN: roleARN, GetWebIDTokenExpiry: getToken})
}

func (c *awsConfig) stsEndpoint() string {
	amazon := "https://sts." + cmp.Or(c.region, "us-east-1") + ".amazonaws.com"
	if strings.HasPrefix(c.region, "cn-") {
		amazon += ".cn"
	}
	return cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), os.Getenv("AWS_ENDPOINT_URL"), amazon)
}

func (c *awsConfig) callSTS(provider credentials.Provider) (value credentials.Value, err error) {
	err = network.Retry(c.providers.Context, func() (err error) {
		value, err = provider.RetrieveWithCredContext(c.providers)
		return wrapRequestError(err)
	})
	if err == nil && value.AccessKeyID == "" {
		err = errors.New("STS returned no credentials")
	}
	if err != nil {
		return value, fmt.Errorf("assuming the role: %w", err)
	}
	return value, nil
}
