package nginx

import (
	"regexp"
	"strings"

	"edgego/internal/nginx/conf"
	"edgego/internal/nginx/pcre"
)

func (t *translation) hostsOf(server *conf.Directive) (hosts []string) {
	for _, d := range server.All("server_name") {
		for _, name := range d.Args {
			switch name = strings.TrimSuffix(strings.ToLower(name), "."); {
			case name == "", name == "_", name == "-":
			case name == "." || isPattern(name) || strings.ContainsAny(name, `$/!@\`) || strings.Count(name, ":") == 1:
				t.listf(d, "%s is left out: a host is a name, or starts with *.", name)
			case name[0] == '.':
				hosts = append(hosts, name[1:], "*"+name)
			default:
				hosts = append(hosts, name)
			}
		}
	}
	return hosts
}

func isPattern(name string) bool { return strings.ContainsAny(strings.TrimPrefix(name, "*."), "~*") }

// patternsOf returns regular expressions for some of a server's names.
func patternsOf(server *conf.Directive, wanted func(name string) bool) (patterns []string) {
	for _, d := range server.All("server_name") {
		for _, name := range d.Args {
			if pattern, ok := strings.CutPrefix(name, "~"); ok {
				patterns = append(patterns, pattern)
			} else if name != "_" && name != "" && wanted(name) {
				patterns = append(patterns, hostPattern(name))
			}
		}
	}
	return patterns
}

func hostPattern(name string) string {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(name), `\*`, ".+")
	if name[0] == '.' {
		pattern = `(?:.+\.)?` + pattern[2:]
	}
	return "^" + pattern + "$"
}

// refuseStrays returns rules that keep the default site from names that were another server's, which may have guarded them.
func (s *socket) refuseStrays(own []string) string {
	var rules code
	for _, text := range s.strays {
		pattern := pcre.Translate(text, true)
		when := matches(pattern, builtins["$host"])
		for _, host := range own {
			if pattern.MatchString(host) && host[0] != '*' {
				when = when.and(equals(builtins["$host"], literal(host)).not())
			}
		}
		rules = rules.then(statement("if %s { return Abort(421) }", when.text))
	}
	return rules.String()
}

func rulesOf(site object) string {
	rules, _ := site["rules"].(string)
	return rules
}
