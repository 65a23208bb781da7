package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/internal/model"
	"github.com/polypod/polypod/internal/specfile"
)

func (a *app) applyCommand() *cobra.Command {
	var file string
	var initial map[string]int64
	var g guard
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Create a PolyPod, or change its spec",
		Long: "Create the PolyPods in a file, or change their specs.\n\n" +
			"A new PolyPod starts with the users in its spec. After that, applying moves nobody: use migrate or set-users.",
		Args: cobra.NoArgs,
		RunE: a.run(func(ctx context.Context, _ []string) error {
			docs, err := a.readFile(file)
			if err != nil {
				return err
			}
			// A fault anywhere in the file stops all of it.
			requests := make([]*pb.ApplyRequest, len(docs))
			for i, doc := range docs {
				ref, err := a.refOf(doc)
				if err := cmp.Or(err, doc.Locate(model.CheckRunnable(doc.Spec)), model.CheckCounts("--initial-users", doc.Spec, initial)); err != nil {
					return err
				}
				requests[i] = &pb.ApplyRequest{Ref: g.on(ref), Spec: doc.Spec, InitialUsers: initial}
			}
			return a.applyAll(ctx, docs, requests)
		}),
	}
	addFileFlag(cmd, &file)
	must(cmd.MarkFlagRequired("filename"))
	cmd.Flags().StringToInt64Var(&initial, "initial-users", nil, "start a new PolyPod at these counts, as in blue=18,green=0")
	g.addFlags(cmd)
	return a.addOutput(cmd)
}

func (a *app) applyAll(ctx context.Context, docs []*specfile.Document, requests []*pb.ApplyRequest) error {
	var applied []*pb.PolyPod
	for i, req := range requests {
		resp, err := a.agent.Apply(ctx, req)
		if err != nil {
			return fmt.Errorf("polypod/%s: %w", docs[i].Name, err)
		}
		if applied = append(applied, resp.GetPolypod()); a.format != "" {
			continue
		}
		result := strings.ToLower(strings.TrimPrefix(resp.GetResult().String(), "APPLY_RESULT_"))
		if resp.GetResult() == pb.ApplyResult_APPLY_RESULT_WAITING {
			result = "waits for the open step to close"
		} else if !maps.Equal(model.Desired(req.GetSpec()), model.Current(resp.GetPolypod().GetStatus())) {
			result += "; its users differ from the spec's until migrate or set-users moves them"
		}
		fmt.Fprintf(a.stdout, "polypod/%s %s\n", docs[i].Name, result)
	}
	return a.printDocuments(applied, len(applied) == 1, func(*table) {})
}

func (a *app) deleteCommand() *cobra.Command {
	var file string
	var g guard
	cmd := &cobra.Command{
		Use:   "delete (NAME... | -f FILE)",
		Short: "Forget a PolyPod; its members keep running",
		Long: "Forget a PolyPod.\n\n" +
			"Its members keep running at their present size, and its cgroups are removed once they have exited.",
		ValidArgsFunction: a.completeName,
		RunE: a.run(func(ctx context.Context, names []string) error {
			refs, err := a.refsOf(names, file)
			if err != nil {
				return err
			}
			for _, ref := range refs {
				if _, err := a.agent.Delete(ctx, &pb.DeleteRequest{Ref: g.on(ref)}); err != nil {
					return err
				}
				fmt.Fprintf(a.stdout, "polypod/%s deleted\n", ref.GetName())
			}
			return nil
		}),
	}
	addFileFlag(cmd, &file)
	g.addFlags(cmd)
	return cmd
}

func (a *app) refsOf(names []string, file string) (refs []*pb.Ref, err error) {
	if (len(names) == 0) == (file == "") {
		return nil, badInput("give either the names of PolyPods or -f")
	}
	for _, name := range names {
		refs = append(refs, a.ref(name))
	}
	if file == "" {
		return refs, nil
	}
	docs, err := a.readFile(file)
	for _, doc := range docs {
		ref, err := a.refOf(doc)
		if err != nil {
			return nil, err
		}
		refs = append(refs, ref)
	}
	return refs, err
}
