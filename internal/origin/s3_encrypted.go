package origin

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// errEncrypted is ErrChanged, since the cure is the same: a Stat, which tells of the encryption.
var errEncrypted = fmt.Errorf("%w: it is encrypted with a managed key", ErrChanged)

type plainOnlyKey struct{}

// PlainOnly marks a Read whose bytes will be stored. S3's listings do not tell which files are
// encrypted, so such a read fails with ErrChanged if its file turns out to be.
func PlainOnly(ctx context.Context) context.Context {
	return context.WithValue(ctx, plainOnlyKey{}, true)
}

func isPlainOnly(ctx context.Context) bool { return ctx.Value(plainOnlyKey{}) != nil }

// hasManagedKey leaves out SSE-S3, which Amazon applies to every file and which guards no access.
func hasManagedKey(encryption types.ServerSideEncryption) bool {
	return strings.HasPrefix(string(encryption), string(types.ServerSideEncryptionAwsKms))
}
