vcl 4.1;

# Nothing returns, so the built-in rules all run.

backend origin {
    .host = "@ORIGIN@";
}

sub vcl_backend_response {
    # Levee tells caches to revalidate, which the built-in rules take for "do not store".
    unset beresp.http.Cache-Control;
    set beresp.ttl = 1d;
}
