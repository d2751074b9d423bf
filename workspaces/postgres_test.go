package workspaces_test

import (
	"os"
	"testing"

	"edk/workspaces"
)

func requirePostgres(t *testing.T) {
	if os.Getenv("EDK_TEST_POSTGRES") == "" && os.Getenv("CI") != "true" {
		t.Skip("skipped: this needs a server, which .ci/run starts and names in EDK_TEST_POSTGRES")
	}
}

func TestSourcesOnOneDatabaseShareATransaction(t *testing.T) {
	requirePostgres(t)
	d := newTestProject(t, `
sources:
  a: {postgres: {dsn: '${env.EDK_TEST_POSTGRES}', query: select now() as started}}
  b: {postgres: {dsn: '${env.EDK_TEST_POSTGRES}', query: select transaction_timestamp() as started}}`)
	d.deploy()
	d.requireEqual(d.getCSV("a"), d.getCSV("b"))
}

func TestUnconstrainedNumericOnlyWidens(t *testing.T) {
	requirePostgres(t)
	d := newTestProject(t, `
sources:
  a: {postgres: {dsn: '${env.EDK_TEST_POSTGRES}?test.n=${env.N}', query: "select current_setting('test.n')::numeric as n"}}
pipelines:
  twice: {from: a, stages: [{withFields: {n: n + n}}]}
sinks:
  out: {from: twice, sqlite: {file: a.db, table: t}}`)
	for _, step := range [][2]string{{"1.5", "3.0"}, {"1.125", "2.250"}, {"2", "4.000"}} {
		t.Setenv("N", step[0])
		_, err := d.w.Deploy(background, d.project, workspaces.DeployOptions{Create: true}) // declines any loss
		d.requireNoError(err)
		d.requireEqual(d.getCSV("twice"), "key,n 0,"+step[1])
	}
}
