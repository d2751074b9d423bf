package sink

import (
	"os"
	"strings"

	"edk/internal/parallel"
	"edk/source"
	"edk/source/remote"
)

// An s3Directory implements directory for the objects under a prefix.
type s3Directory struct{ root *remote.Object }

func (d s3Directory) resolve(name string) *remote.Object {
	return d.root.WithKey(d.root.Key + "/" + name)
}

func (d s3Directory) listFiles(job *parallel.Job) (map[string]string, error) {
	entries, err := d.root.List(job, d.root.Key+"/", true)
	files := map[string]string{}
	for _, entry := range entries {
		files[strings.TrimPrefix(entry.Key, d.root.Key+"/")] = entry.ETag
	}
	return files, err
}

func (d s3Directory) inspectFile(job *parallel.Job, name, etag string, last *Receipt) error {
	if last.ETag != "" && last.ETag == etag {
		return nil
	}
	return objectSink{object: d.resolve(name)}.Inspect(job, last)
}

func (d s3Directory) findStagingDir(job *parallel.Job) (string, error) {
	if job.TempDir == "" {
		return os.TempDir(), nil
	}
	return job.TempDir, nil
}

func (d s3Directory) publishFile(job *parallel.Job, name, stagedPath string, receipt *Receipt) error {
	file, err := os.Open(stagedPath)
	if err != nil {
		return err
	}
	defer file.Close()
	receipt.ETag, err = d.resolve(name).Upload(job, file, remote.UploadOptions{Marker: receipt.Marker})
	receipt.Marker, receipt.Fingerprint = "", source.FileFingerprint{}
	return err
}

func (d s3Directory) removeFile(job *parallel.Job, name string) error {
	return d.resolve(name).Remove(job)
}
