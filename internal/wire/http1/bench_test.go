package http1

import (
	"testing"

	"edgego/internal/msg"
)

func BenchmarkParseRequest(b *testing.B) {
	head := wire(`GET /images/2027/photo-0421.jpg HTTP/1.1|Host: www.example.com|Connection: keep-alive|sec-ch-ua-platform: "Linux"|` +
		`User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36|` +
		`sec-ch-ua: "Chromium";v="140", "Not=A?Brand";v="24"|sec-ch-ua-mobile: ?0|` +
		`Accept: image/avif,image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8|Sec-Fetch-Site: same-origin|` +
		`Sec-Fetch-Mode: no-cors|Sec-Fetch-Dest: image|Referer: http://www.example.com/gallery/|` +
		`Accept-Encoding: gzip, deflate, br, zstd|Accept-Language: en-US,en;q=0.9||`)
	var req msg.Request
	limits := msg.Limits{HeadSize: 64 << 10, HeadFields: 256, TargetSize: 16 << 10}
	b.SetBytes(int64(len(head)))
	for b.Loop() {
		if _, err := ParseRequest(head, &req, &limits); err != nil {
			b.Fatal(err)
		}
	}
}
