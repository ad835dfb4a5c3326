package nodeapi

import (
	"cmp"
	"context"
	"net/http"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	loadFilesPath = "/v1/ring/load-files"
	maxFilesBytes = 1 << 20
	// batchBytes leaves room for JSON's escapes, which take six bytes for one.
	batchBytes   = maxFilesBytes / 8
	bytesPerFile = 16
)

// File is one to be loaded. Its size tells the nodes which of them own a part.
type File struct {
	Location lake.Location `json:"location"`
	Bytes    int64         `json:"bytes"`
}

type filesRequest struct {
	Files []File `json:"files"`
}

// HandleFileLoads serves LoadFiles on mux. The function is like a Ring's LoadAll.
func HandleFileLoads(mux *http.ServeMux, load func(context.Context, []File, func(Progress)) error) {
	handlePost(mux, loadFilesPath, func(w http.ResponseWriter, r *http.Request, request filesRequest) {
		stream(w, func(report func(Progress)) error { return load(r.Context(), request.Files, report) })
	})
}

// LoadFiles has every node load its share of some files, whatever their table's format. It reports as
// LoadAll does, however many calls the list takes.
func (c Client) LoadFiles(ctx context.Context, files []File, report func(Progress)) error {
	earlier := map[Member]Progress{}
	for len(files) > 0 {
		var count int
		for size := 0; count < len(files) && size < batchBytes; count++ {
			size += len(files[count].Location) + bytesPerFile
		}
		err := followRequest(ctx, c, loadFilesPath, filesRequest{files[:count]}, func(progress Progress) {
			before := earlier[progress.Member]
			progress.Files, progress.Bytes = progress.Files+before.Files, progress.Bytes+before.Bytes
			if progress.Fault = cmp.Or(before.Fault, progress.Fault); progress.Done {
				earlier[progress.Member], progress.Done = progress, count == len(files)
			}
			report(progress)
		})
		if err != nil {
			return err
		}
		files = files[count:]
	}
	return nil
}
