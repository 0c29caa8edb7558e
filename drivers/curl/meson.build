curl_sources = files('ftp.c', 'http.c', 'request.c', 's3.c', 's3_request.c')
