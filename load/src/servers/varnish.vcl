vcl 4.1;

# Each subroutine returns, which skips the built-in rules.

backend origin {
    .host = "@ORIGIN@";
}

sub vcl_recv {
    return (hash);
}

sub vcl_hash {
    hash_data(req.url);
    return (lookup);
}

sub vcl_backend_response {
    # Levee tells caches to revalidate.
    set beresp.ttl = 1d;
    unset beresp.http.Vary;
    return (deliver);
}

sub vcl_deliver {
    # Headers that the other contenders do not send.
    unset resp.http.Age;
    unset resp.http.Via;
    unset resp.http.X-Varnish;
    unset resp.http.Accept-Ranges;
    return (deliver);
}
