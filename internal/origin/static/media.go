package static

import (
	"path"
	"strings"
)

const (
	utf8   = "; charset=utf-8"
	html   = "text/html" + utf8
	script = "text/javascript" + utf8
	style  = "text/css" + utf8
	plain  = "text/plain" + utf8
)

// extensions lists the names of each media type. The system's table is not
// consulted, so a site is served alike on every machine.
var extensions = map[string]string{
	html:                               "html htm",
	script:                             "js mjs cjs",
	style:                              "css",
	plain:                              "txt text log asc srt",
	"text/calendar" + utf8:             "ics",
	"text/csv" + utf8:                  "csv",
	"text/markdown" + utf8:             "md markdown",
	"text/tab-separated-values" + utf8: "tsv",
	"text/vcard" + utf8:                "vcf",
	"text/vtt" + utf8:                  "vtt",

	"application/atom+xml":      "atom",
	"application/geo+json":      "geojson",
	"application/json":          "json map",
	"application/ld+json":       "jsonld",
	"application/manifest+json": "webmanifest",
	"application/rss+xml":       "rss",
	"application/toml":          "toml",
	"application/wasm":          "wasm",
	"application/x-ndjson":      "ndjson jsonl",
	"application/xhtml+xml":     "xhtml",
	"application/xml":           "xml xsd xsl",
	"application/yaml":          "yaml yml",

	"image/apng":    "apng",
	"image/avif":    "avif",
	"image/bmp":     "bmp",
	"image/gif":     "gif",
	"image/heic":    "heic",
	"image/jpeg":    "jpg jpeg jfif",
	"image/jxl":     "jxl",
	"image/png":     "png",
	"image/svg+xml": "svg",
	"image/tiff":    "tif tiff",
	"image/webp":    "webp",
	"image/x-icon":  "ico cur",

	"application/vnd.ms-fontobject": "eot",
	"font/collection":               "ttc",
	"font/otf":                      "otf",
	"font/ttf":                      "ttf",
	"font/woff":                     "woff",
	"font/woff2":                    "woff2",

	"application/dash+xml":          "mpd",
	"application/vnd.apple.mpegurl": "m3u8",
	"audio/aac":                     "aac",
	"audio/flac":                    "flac",
	"audio/midi":                    "mid midi",
	"audio/mp4":                     "m4a",
	"audio/mpeg":                    "mp3",
	"audio/ogg":                     "ogg oga opus",
	"audio/wav":                     "wav",
	"audio/webm":                    "weba",
	"model/gltf+json":               "gltf",
	"model/gltf-binary":             "glb",
	"model/vnd.usdz+zip":            "usdz",
	"video/iso.segment":             "m4s",
	"video/matroska":                "mkv",
	"video/mp2t":                    "ts",
	"video/mp4":                     "mp4 m4v",
	"video/mpeg":                    "mpg mpeg",
	"video/ogg":                     "ogv",
	"video/quicktime":               "mov",
	"video/webm":                    "webm",
	"video/x-msvideo":               "avi",

	"application/epub+zip":                    "epub",
	"application/gzip":                        "gz tgz",
	"application/java-archive":                "jar",
	"application/pdf":                         "pdf",
	"application/rtf":                         "rtf",
	"application/vnd.android.package-archive": "apk",
	"application/vnd.rar":                     "rar",
	"application/x-7z-compressed":             "7z",
	"application/x-bzip2":                     "bz2",
	"application/x-tar":                       "tar",
	"application/x-xz":                        "xz",
	"application/zip":                         "zip",
	"application/zstd":                        "zst",

	"application/msword":                              "doc",
	"application/vnd.ms-excel":                        "xls",
	"application/vnd.ms-powerpoint":                   "ppt",
	"application/vnd.oasis.opendocument.presentation": "odp",
	"application/vnd.oasis.opendocument.spreadsheet":  "ods",
	"application/vnd.oasis.opendocument.text":         "odt",

	"application/vnd.openxmlformats-officedocument.presentationml.presentation": "pptx",
	"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet":         "xlsx",
	"application/vnd.openxmlformats-officedocument.wordprocessingml.document":   "docx",
}

var mediaTypes = func() map[string]string {
	types := map[string]string{}
	for media, list := range extensions {
		for extension := range strings.FieldsSeq(list) {
			types["."+extension] = media
		}
	}
	return types
}()

// mediaType returns the Content-Type of a file. Content is never sniffed.
func mediaType(name string) string {
	if media, known := mediaTypes[strings.ToLower(path.Ext(name))]; known {
		return media
	}
	return "application/octet-stream"
}
