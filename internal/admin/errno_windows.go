package admin

import "golang.org/x/sys/windows"

const errnoAddressInUse = windows.WSAEADDRINUSE
