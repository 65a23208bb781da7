// Package measure puts what package smaps finds into the API's form.
package measure

import (
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/smaps"
)

// Add adds the exact and smaps views in a report to m, whose members have the
// given pids.
func Add(m *pb.Measurement, report *smaps.Report, pids [][]int) {
	m.Time = timestamppb.Now()
	m.SharedBytes, m.SavedBytes = report.SharedBytes, report.SavedBytes
	m.Missing = append(m.Missing, texts(report.Missing)...)
	for i, found := range report.Members {
		member := m.GetMembers()[i]
		if member.Processes = int32(len(pids[i])); len(pids[i]) > 0 {
			member.Pid = int32(pids[i][0])
		}
		member.Smaps = smapsView(found.Smaps)
		member.SharedBytes, member.PrivateBytes = exactView(found.Exact)
		for _, f := range found.Files {
			file := &pb.FileMeasurement{Path: text(f.Path), Smaps: smapsView(f.Smaps)}
			file.SharedBytes, file.PrivateBytes = exactView(f.Exact)
			member.Files = append(member.Files, file)
		}
	}
	for _, d := range report.Duplicates {
		duplicate := &pb.Duplicate{Paths: texts(d.Paths), SavableBytes: d.SavableBytes}
		for _, i := range d.Members {
			duplicate.Members = append(duplicate.Members, int32(i))
		}
		m.Duplicates = append(m.Duplicates, duplicate)
	}
}

func smapsView(u *smaps.Usage) *pb.Smaps {
	if u == nil {
		return nil
	}
	return &pb.Smaps{SharedBytes: &u.SharedBytes, PrivateBytes: &u.PrivateBytes, PssBytes: &u.PSSBytes}
}

func exactView(e *smaps.Exact) (shared, private *int64) {
	if e == nil {
		return nil, nil
	}
	return &e.SharedBytes, &e.PrivateBytes
}

// text makes a path fit to send: a file name is any bytes, and a protobuf
// string must be UTF-8.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

func texts(all []string) []string {
	out := make([]string, len(all))
	for i, s := range all {
		out[i] = text(s)
	}
	return out
}
