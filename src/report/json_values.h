/* Builds json-c objects from the report's values. Text that is not UTF-8 is written with \xNN escapes. */
#pragma once

#include <json-c/json.h>
#include <stdio.h>

#include "model/report.h"

json_object *json_of_text(const char *text);
json_object *json_of_texts(text_array texts);

/* A whole number is written as one. */
json_object *json_of_real(double value);

/* Each returns `value`, so that it can be filled in. */
json_object *json_put(json_object *object, const char *key, json_object *value);
json_object *json_append(json_object *array, json_object *value);

void json_put_text(json_object *object, const char *key, const char *text);
void json_put_number(json_object *object, const char *key, int64_t number);

/* A negative number is null. */
void json_put_figure(json_object *object, const char *key, int64_t number);

/* Writes the value on one line, and frees it. */
void json_write(FILE *file, json_object *value);
