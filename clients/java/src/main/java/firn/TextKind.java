package firn;

import java.util.regex.Pattern;

/** The kinds of ID that the servers send as text. */
enum TextKind {
  UUID7("[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}"),
  ULID("[0-7][0-9A-HJKMNP-TV-Z]{25}");

  private final Pattern form;

  TextKind(String form) {
    this.form = Pattern.compile(form);
  }

  boolean matches(String text) {
    return form.matcher(text).matches();
  }
}
