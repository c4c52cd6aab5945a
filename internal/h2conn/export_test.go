package h2conn

// Committed is the use of the memory that all connections share.
var Committed = committed.Load
