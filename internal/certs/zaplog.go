package certs

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// zapTo returns a logger for certmagic that passes its warnings and errors to log.
// What it says below that level is its inner workings.
func zapTo(log *slog.Logger) *zap.Logger { return zap.New(zapCore{zapcore.WarnLevel, log}) }

type zapCore struct {
	zapcore.LevelEnabler
	log *slog.Logger
}

func (c zapCore) With(fields []zapcore.Field) zapcore.Core {
	return zapCore{c.LevelEnabler, c.log.With(attributes(fields)...)}
}

func (c zapCore) Check(e zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(e.Level) {
		return checked
	}
	return checked.AddCore(e, c)
}

func (c zapCore) Write(e zapcore.Entry, fields []zapcore.Field) error {
	level := slog.LevelWarn
	if e.Level > zapcore.WarnLevel {
		level = slog.LevelError
	}
	c.log.Log(context.Background(), level, "acme: "+e.Message, attributes(fields)...)
	return nil
}

func (zapCore) Sync() error { return nil }

func attributes(fields []zapcore.Field) (attrs []any) {
	values := zapcore.NewMapObjectEncoder()
	for _, f := range fields {
		f.AddTo(values)
	}
	for _, key := range slices.Sorted(maps.Keys(values.Fields)) {
		attrs = append(attrs, slog.Any(key, values.Fields[key]))
	}
	return attrs
}
