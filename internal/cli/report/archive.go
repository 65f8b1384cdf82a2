package report

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/display"
)

// Name returns the name of the archive, and of the directory in it.
func (r *Report) Name() string {
	return "devicehealth-report-" + url.PathEscape(r.Host) + "-" + r.Time.Format("20060102-150405")
}

// Write writes the report as a compressed tar archive.
func (r *Report) Write(to io.Writer) error {
	encoded, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	files := map[string]string{
		"summary.txt": r.summary(), "report.json": string(encoded) + "\n",
		"events.txt": display.Events(r.Events), "events.jsonl": display.EventsAsJSON(r.Events), "kernel.txt": strings.Join(r.KernelLines, ""),
	}
	compressed := gzip.NewWriter(to)
	archive := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if files[name] == "" {
			continue
		}
		if err := archive.WriteHeader(&tar.Header{Name: r.Name() + "/" + name, Mode: 0o644, Size: int64(len(files[name])), ModTime: r.Time}); err != nil {
			return err
		}
		if _, err := io.WriteString(archive, files[name]); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}
