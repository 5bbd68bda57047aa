package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"time"
)

// modified is the time of every member, so that archives are reproducible.
var modified = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// pack puts files under dir in the kind of archive that a target's users expect.
func pack(t target, dir string, files []file, gzipLevel int) (name string, archive []byte, err error) {
	if t.os == "windows" {
		archive, err = packZip(dir, files)
		return dir + ".zip", archive, err
	}
	archive, err = packTar(dir, files, gzipLevel)
	return dir + ".tar.gz", archive, err
}

func packTar(dir string, files []file, level int) ([]byte, error) {
	var buf bytes.Buffer
	compressed, err := gzip.NewWriterLevel(&buf, level)
	if err != nil {
		return nil, err
	}
	w := tar.NewWriter(compressed)
	for _, f := range files {
		if err := w.WriteHeader(&tar.Header{Name: dir + "/" + f.name, Mode: int64(f.mode), Size: int64(len(f.data)), ModTime: modified}); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.data); err != nil {
			return nil, err
		}
	}
	err = errors.Join(w.Close(), compressed.Close())
	return buf.Bytes(), err
}

func packZip(dir string, files []file) ([]byte, error) {
	var buf bytes.Buffer
	w := zip.NewWriter(&buf)
	for _, f := range files {
		header := &zip.FileHeader{Name: dir + "/" + f.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(f.mode)
		member, err := w.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := member.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return buf.Bytes(), err
}
