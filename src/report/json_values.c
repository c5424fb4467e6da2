#include "report/json_values.h"

#include <math.h>

#include "report/formats.h"

json_object *json_of_text(const char *text) {
    SCRATCH_ARENA(arena);
    return text ? checked(json_object_new_string(text_made_valid(&arena, text, false))) : NULL;
}

json_object *json_of_texts(text_array texts) {
    json_object *array = json_object_new_array();
    ARRAY_EACH(text, texts) json_append(array, json_of_text(*text));
    return array;
}

json_object *json_of_real(double value) {
    char text[32];
    if (!isfinite(value)) return NULL;
    if (fabs(value) < 1e15 && fabs(value - round(value)) < 1e-6) return json_object_new_int64(llround(value));
    snprintf(text, sizeof text, "%.9g", value);
    return json_object_new_double_s(value, text);
}

json_object *json_put(json_object *object, const char *key, json_object *value) {
    checked(json_object_object_add(checked(object), key, value) == 0 ? object : NULL);
    return value;
}

json_object *json_append(json_object *array, json_object *value) {
    checked(json_object_array_add(checked(array), value) == 0 ? array : NULL);
    return value;
}

void json_put_text(json_object *object, const char *key, const char *text) {
    json_put(object, key, json_of_text(text));
}
void json_put_number(json_object *object, const char *key, int64_t number) {
    json_put(object, key, json_object_new_int64(number));
}
void json_put_figure(json_object *object, const char *key, int64_t number) {
    json_put(object, key, number < 0 ? NULL : json_object_new_int64(number));
}

void json_write(FILE *file, json_object *value) {
    fputs(json_object_to_json_string_ext(value, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE),
          file);
    json_object_put(value);
}
