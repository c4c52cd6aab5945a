package freshness

import (
	"slices"

	"edgego/internal/encoding"
	"edgego/internal/msg"
)

// ofContent are the fields that describe the stored bytes, which a 304 cannot change.
var ofContent = msg.Fields(msg.ContentEncoding, msg.ContentRange, msg.ETag)

func describesContent(f *msg.Field) bool { return ofContent.Has(f.ID) || encoding.IsDigest(f) }

// Update applies the fields of a 304 to those of the response that it confirms
// (RFC 9111, section 3.2). Set-Cookie is for the requester alone, and is left out.
func Update(stored, notModified *msg.Header) {
	var updates msg.Header
	updates.Assign(notModified)
	updates.DelFunc(func(f *msg.Field) bool { return f.ID == msg.SetCookie || describesContent(f) })
	stored.DelFunc(func(old *msg.Field) bool {
		return old.ID == msg.Date || slices.ContainsFunc(updates.All(), func(f msg.Field) bool { return msg.EqualFold(f.Name, old.Name) })
	})
	for _, f := range updates.All() {
		stored.Append(f.ID, f.Name, f.Value)
	}
}
