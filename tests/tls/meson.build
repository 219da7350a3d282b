suites += {'tls': {'sources': files('channel_test.cpp'), 'dependencies': [tls_dep]}}
