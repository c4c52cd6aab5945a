package msg

import (
	"net/http"
	"time"
)

// Limits bounds a request head.
type Limits struct {
	HeadSize, HeadFields, TargetSize int
}

// HeadTooLarge refuses a head past HeadSize.
func HeadTooLarge(limit int) *Error {
	return Refuse(http.StatusRequestHeaderFieldsTooLarge, "the head exceeds %d bytes (limits.head_size)", limit)
}

// HeadTooSlow refuses a head that is not complete within the limit.
func HeadTooSlow(limit time.Duration) *Error {
	return Refuse(http.StatusRequestTimeout, "the head took over %v (limits.head_timeout)", limit)
}

// TooManyFields refuses a head past HeadFields.
func TooManyFields(limit int) *Error {
	return Refuse(http.StatusRequestHeaderFieldsTooLarge, "more than %d fields (limits.head_fields)", limit)
}

// TargetTooLarge refuses a target past TargetSize.
func TargetTooLarge(limit int) *Error {
	return Refuse(http.StatusRequestURITooLong, "the target exceeds %d bytes (limits.target_size)", limit)
}

// What ends a request in the same way under every protocol version.
var (
	ErrConnect     = Refuse(http.StatusNotImplemented, "CONNECT is not supported")
	ErrExpectation = Refuse(http.StatusExpectationFailed, "no expectation but 100-continue is supported")
	ErrSlowUpload  = Refuse(http.StatusRequestTimeout, "the body arrived too slowly (limits.min_rate, limits.stall_timeout)")
	ErrSlowReader  = Refuse(StatusClientGone, "the client read too slowly (limits.min_rate, limits.stall_timeout)")
)
