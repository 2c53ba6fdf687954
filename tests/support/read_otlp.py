"""Decodes an OTLP request with OpenTelemetry's own classes, checks its rules, and prints its samples as JSON."""
import json
import sys

from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import ExportProfilesServiceRequest

request = ExportProfilesServiceRequest.FromString(sys.stdin.buffer.read())
size = request.ByteSize()
request.DiscardUnknownFields()
assert request.ByteSize() == size, "there are fields that the schema lacks"

tables = request.dictionary
for field in tables.DESCRIPTOR.fields:
    entries = [e.encode() if isinstance(e, str) else e.SerializeToString() for e in getattr(tables, field.name)]
    assert entries[0] == b"" and len(set(entries)) == len(entries), field.name
strings = tables.string_table


def value_of(attribute):
    return getattr(attribute.value, attribute.value.WhichOneof("value"))


def frames_of(sample):
    for index in reversed(tables.stack_table[sample.stack_index].location_indices):
        assert tables.location_table[index].mapping_index in range(1, len(tables.mapping_table))
        for line in reversed(tables.location_table[index].lines):
            yield strings[tables.function_table[line.function_index].name_strindex], line.line


samples = []
for process in request.resource_profiles:
    [profile] = process.scope_profiles[0].profiles
    for sample in profile.samples:
        attributes = [tables.attribute_table[i] for i in sample.attribute_indices]
        times = [time - profile.time_unix_nano for time in sample.timestamps_unix_nano]
        assert len(times) == len(sample.values) and all(0 <= time < profile.duration_nano for time in times)
        samples.append({"frames": list(frames_of(sample)), "value": sum(sample.values), "times": times,
                        **{a.key: value_of(a) for a in process.resource.attributes},
                        **{strings[a.key_strindex]: value_of(a) for a in attributes}})
json.dump(samples, sys.stdout)
